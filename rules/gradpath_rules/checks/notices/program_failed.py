from collections.abc import Sequence

from gradpath_rules.diagnostic import Related, Severity
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.naming import sentence
from gradpath_rules.rule import Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_LONGEST_MESSAGE = 400
_MOST_CALLERS = 8


def finding(failure: str, frames: Sequence[Span], cut: Node | None, code: Code) -> Finding:
    """`frames` are the user's, outermost first. `cut` is why the value that backward was called on has no graph."""
    *calls, span = frames
    message = " ".join(failure.split())
    message = message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}..."
    related = [Related(call, "called from here") for call in dict.fromkeys(reversed(calls))][:_MOST_CALLERS]
    if cut:
        cause = cut.cause or cut.span
        message += f" (the graph was lost at `{code.quote(cause)}`, {code.cite(cause)})"
        related.insert(0, Related(cause, "the graph is lost here"))
    return Finding(span, sentence(message), Severity.ERROR, tuple(related), calls=tuple(calls))


RULE = Rule(
    code="GP003",
    name="program-failed",
    summary="The program raised an exception or crashed during a run.",
    explanation="""
    Only `gradpath run` and the run lens report this. It is shown on the innermost line of your own code, with the
    calls that led there, and the results gathered until then are kept.

    If `backward()` failed because its tensor has no graph, the message also names the place where the graph was lost.
    A crash leaves no traceback, so it is shown at the last operation that was recorded.
    """,
)

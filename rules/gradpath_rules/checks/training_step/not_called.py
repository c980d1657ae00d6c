from collections.abc import Iterator

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import BareExpression
from gradpath_rules.rewrites import RenameAttribute
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event in graph.all(BareExpression):
        if not event.may_be_method or event.expects_error or event.name not in guesses.TRAINING_METHODS:
            continue
        fix = Fix(f"Call `{event.name}()`", Safety.UNSAFE, (RenameAttribute(event.span, event.name, call=True),))
        message = f"`{code.quote(event.span)}` is never called: the parentheses are missing"
        yield Finding(event.span, message, fixes=(fix,), calls=event.moment.calls)


RULE = Rule(
    code="GP404",
    name="not-called",
    summary="`step`, `zero_grad` or `backward` is named, but not called.",
    explanation="""
    Without parentheses the statement looks the method up and does nothing with it.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  w.sum().backward()
- optimizer.step
+ optimizer.step()
  assert w == -1, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)

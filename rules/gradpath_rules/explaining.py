"""Wording a cause as a finding."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gradpath_rules.diagnostic import Fix, Related, Severity
from gradpath_rules.flow.events import Backward
from gradpath_rules.queries.causes import Cause
from gradpath_rules.queries.naming import quoted, sentence
from gradpath_rules.queries.witnesses.evidence import Harm
from gradpath_rules.rule import Finding
from gradpath_rules.span import Span

_MOST_CALLERS = 2


def finding(cause: Cause, reason: str, fixes: Sequence[Fix | None] = (), span: Span | None = None) -> Finding:
    """`reason` completes "`G` gets no gradient: ..."."""
    severity = Severity.ERROR if cause.witness.harm is Harm.RAISES else Severity.WARNING
    return Finding(
        span or cause.outermost.span,
        f"{sentence(_harm(cause))}: {reason}",
        Severity.HINT if cause.is_far_fetched else severity,
        tuple(_path(cause)),
        fixes,
        cause.cut.moment.calls,
        cause.witness.is_presumed,
        cause.victim_names,
        is_about_loose_tensors=cause.is_demonstration,
    )


def _harm(cause: Cause) -> str:
    witness, victim, gets = cause.witness, cause.victim_name, "gets"
    if victim and len(cause.victim_names) > 1:
        victim, gets = quoted(cause.victim_names), "get"
    if witness.harm is Harm.RAISES:
        lack = f"{victim} {gets} no gradient" if victim else "the loss has no graph"
        return f"{lack}, and backward raises"
    if witness.harm is Harm.DEAD_TERM:
        term = f"the loss term `{witness.start.name}`" if witness.start.name else "this loss term"
        return f"{term} does not train {victim}" if victim else f"{term} trains nothing"
    starved = f"{victim or 'what comes before'} {gets} no gradient"
    return f"{starved} from this loss" if witness.harm is Harm.FRESH_LOSS else starved


def _path(cause: Cause) -> Iterator[Related]:
    """Returns the places from the trainable, through the cut, to the loss."""
    witness = cause.witness
    if cause.victims and cause.victims[0].span.line:
        yield Related(cause.victims[0].span, f"{sentence(cause.victim_name or 'the trainable')} is made here")
    for call in cause.cut.moment.calls[-_MOST_CALLERS:]:
        yield Related(call, "Called from here")
    yield Related(cause.cut.span, "The gradient stops here")
    if witness.harm is Harm.DEAD_TERM and witness.start.span != cause.cut.span:
        yield Related(witness.start.span, "This term changes the loss's value, but not its gradient")
    if type(witness.sink) is Backward:
        yield Related(witness.sink.span, "Backward starts here")
    else:
        yield Related(witness.sink.span.at_start, "This result is what is trained")

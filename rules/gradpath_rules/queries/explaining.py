"""Wording a cause as a finding."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gradpath_rules.diagnostic import Fix, Related, Severity
from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.causes import Cause, causes
from gradpath_rules.queries.naming import sentence
from gradpath_rules.queries.witnesses import Harm
from gradpath_rules.rule import Finding
from gradpath_rules.span import Span


def causes_by(graph: FlowGraph, *cuts: Cut) -> Iterator[Cause]:
    found = graph.ask(causes)
    return (cause for cut in cuts for cause in found.get(cut, ()))


def finding(cause: Cause, reason: str, fixes: Sequence[Fix | None] = (), span: Span | None = None) -> Finding:
    """`reason` completes "`G` gets no gradient: ..."."""
    witness, victim = cause.witness, cause.victim_name
    if witness.harm is Harm.RAISES:
        harm = f"{victim or 'the loss'} {'gets no gradient' if victim else 'has no graph'}, and backward raises"
    elif witness.harm is Harm.DEAD_TERM:
        term = f"the loss term `{witness.start.name}`" if witness.start.name else "this loss term"
        harm = f"{term} does not train {victim}" if victim else f"{term} trains nothing"
    else:
        harm = (
            f"{victim or 'what comes before'} gets no gradient{' from this loss' * (witness.harm is Harm.FRESH_LOSS)}"
        )
    return Finding(
        span or cause.outermost.span,
        f"{sentence(harm)}: {reason}",
        Severity.ERROR if witness.harm is Harm.RAISES else Severity.WARNING,
        _path(cause, victim),
        fixes,
        cause.cut.moment.calls,
    )


def _path(cause: Cause, victim: str | None) -> tuple[Related, ...]:
    witness = cause.witness
    steps = [
        Related(leaf.span, f"{sentence(victim or 'the trainable')} is made here")
        for leaf in cause.victims[:1]
        if leaf.span.line
    ]
    steps += [Related(call, "Called from here") for call in cause.cut.moment.calls[-2:]]
    steps.append(Related(cause.cut.span, "The gradient stops here"))
    if witness.harm is Harm.DEAD_TERM and witness.start.span != cause.cut.span:
        steps.append(Related(witness.start.span, "This term changes the loss's value, but not its gradient"))
    sink = witness.sink.span
    if type(witness.sink) is Backward:
        return (*steps, Related(sink, "Backward starts here"))
    return (
        *steps,
        Related(sink.at_start, "This result is what is trained"),
    )

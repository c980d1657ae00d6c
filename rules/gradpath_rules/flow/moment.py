"""When something happens: under which conditions, inside which calls, in which round of which loops."""

from __future__ import annotations

from operator import neg
from typing import NamedTuple

from gradpath_rules.span import Span

Guard = frozenset[int]
"""Conditions that all hold: `n` says that condition `n` is true, `-n` that it is false."""

ALWAYS: Guard = frozenset()


def compatible(first: Guard, second: Guard) -> bool:
    """Returns whether one execution can satisfy both guards."""
    return second.isdisjoint(map(neg, first)) if len(first) < len(second) else first.isdisjoint(map(neg, second))


class Round(NamedTuple):
    """One pass through a loop's body."""

    loop: Span
    run: int
    """It tells apart two executions of the same loop statement."""
    number: int


class Moment(NamedTuple):
    guard: Guard = ALWAYS
    calls: tuple[Span, ...] = ()
    """The call sites on the stack, outermost first."""
    rounds: tuple[Round, ...] = ()
    """The loops in progress, outermost first, across calls."""

    def next_round_of(self, earlier: Moment) -> Round | None:
        """The round of the loop that has come round since `earlier`, if one has."""
        for mine, theirs in zip(self.rounds, earlier.rounds, strict=False):
            if mine != theirs:
                return mine if mine.run == theirs.run else None
        return None

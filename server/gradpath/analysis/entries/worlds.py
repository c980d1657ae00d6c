"""Choosing the worlds in which one entry is run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from gradpath.analysis.state.world import World
from gradpath.index import Index
from gradpath_rules import guesses
from gradpath_rules.span import Span

_MOST_WORLDS = 16
_MOST_WITHOUT_TRAINING = 4
_MOST_WITHOUT_CALLER = 2
_MOST_STEPS = 40_000
"""No further world is started after so many steps in all."""


class Visit(NamedTuple):
    """What a run in one world came to."""

    steps: int
    trains: bool
    seen: set[Span]
    """The places of its operations on tensors."""
    loaded: dict[Span, bool]


class Worlds:
    """The declared world, and then others that differ from it in one answer, while they show new code."""

    def __init__(self, index: Index, is_program: bool) -> None:
        self._index = index
        self._most = _MOST_WORLDS if is_program else _MOST_WITHOUT_CALLER
        self._most_without_training = _MOST_WITHOUT_TRAINING if is_program else 1
        self.last = Visit(0, False, set(), {})
        """Whoever runs a world sets it, before asking for the next."""

    def __iter__(self) -> Iterator[World]:
        yield (base := World(self._index, {}))
        steps, trains, seen, loaded = self.last
        offers, asked, idle = list(base.offers), Counter[str](), set[str]()
        for count in range(1, self._most):
            if trains and base.has_flags:
                base.has_flags = False
                yield World(self._index, base.choices, takes_defaults=True, loaded=loaded)
                steps += self.last.steps
            offers = [offer for offer in offers if offer[0] not in idle and guesses.SELECTOR.search(offer[0])]
            if not offers or steps > _MOST_STEPS or (not trains and count >= self._most_without_training):
                return
            question, answer = offer = min(offers, key=lambda each: asked[each[0]])
            offers.remove(offer)
            asked[question] += 1
            yield (world := World(self._index, {**base.choices, question: answer}, loaded=loaded))
            if self.last.trains and not trains:
                base, trains, loaded = world, True, self.last.loaded  # The declared world only evaluates, or fails.
                offers += [each for each in world.offers if each[0] != question and each not in offers]
            elif trains and self.last.seen <= seen:
                idle.add(question)
            steps, seen = steps + self.last.steps, seen | self.last.seen

"""Choosing the worlds in which one entry is run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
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


def explore(index: Index, visit: Callable[[World], Visit], is_program: bool) -> None:
    """Runs the declared world, and then others that differ from it in one answer, while they show new code."""
    base = World(index, {})
    first = visit(base)
    steps, trains, seen, loaded = first.steps, first.trains, first.seen, first.loaded
    if base.has_flags and trains:
        steps += visit(World(index, {}, takes_defaults=True, loaded=loaded)).steps
    offers, asked, idle = list(base.offers), Counter[str](), set[str]()
    for count in range(1, _MOST_WORLDS if is_program else _MOST_WITHOUT_CALLER):
        offers = [offer for offer in offers if offer[0] not in idle and guesses.SELECTOR.search(offer[0])]
        if not offers or steps > _MOST_STEPS or (not trains and count >= _MOST_WITHOUT_TRAINING):
            break
        question, answer = offer = min(offers, key=lambda each: asked[each[0]])
        offers.remove(offer)
        asked[question] += 1
        world = World(index, {**base.choices, question: answer}, loaded=loaded)
        result = visit(world)
        if result.trains and not trains:
            base, trains = world, True  # The declared world only evaluates, or fails.
            offers += [each for each in world.offers if each[0] != question and each not in offers]
        elif trains and result.seen <= seen:
            idle.add(question)
        steps, seen = steps + result.steps, seen | result.seen

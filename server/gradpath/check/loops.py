"""The training loops of the checked code, and how far each was followed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from gradpath.check.reports import Note, Place


class Loop(NamedTuple):
    place: Place
    """The call to backward, or to the framework that makes it."""
    lost: Note | None
    """Where the trail ends. It is None if the loop was followed down to its parameters."""
    block: Place
    """The loop or function that it is written in. A GAN's two calls are one loop."""


def distinct_loops(loops: Iterable[Loop]) -> list[Loop]:
    """Returns each loop once, in order. It counts as followed if any entry followed it."""
    best: dict[Place, Loop] = {}
    for loop in loops:
        if loop.place not in best or loop.lost is None:
            best[loop.place] = loop
    return sorted(best.values(), key=lambda loop: loop.place.order)


def one_for_each_block(loops: Iterable[Loop]) -> list[Loop]:
    """A block counts as followed if all its calls are."""
    worst: dict[Place, Loop] = {}
    for loop in distinct_loops(loops):
        if loop.block not in worst or (loop.lost and not worst[loop.block].lost):
            worst[loop.block] = loop
    return list(worst.values())

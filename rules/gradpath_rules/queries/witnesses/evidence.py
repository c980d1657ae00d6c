"""What a witness is, and how the obstacles that explain it are chosen."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from gradpath_rules.flow.events import Event
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.reach import Reach, Through

Suspects = tuple[Through, ...]
"""Sets of obstacles that may explain a harm, the likeliest first. The last includes all the others."""

ACCIDENT_OR_STEP = Through.ACCIDENT | Through.STEP_FUNCTION

UNMEANT_CUTS: Suspects = (Through.ACCIDENT, ACCIDENT_OR_STEP, ACCIDENT_OR_STEP | Through.INDEX)
PLAIN_CUTS: Suspects = (Through.ACCIDENT, Through.ACCIDENT | Through.INTENT)
ALL_CUTS: Suspects = (*PLAIN_CUTS, ACCIDENT_OR_STEP, ACCIDENT_OR_STEP | Through.INTENT)
CUTS_AND_FREEZES: Suspects = (
    *ALL_CUTS,
    Through.ACCIDENT | Through.FREEZE,
    ACCIDENT_OR_STEP | Through.INTENT | Through.FREEZE,
)
ANY_OBSTACLE: Suspects = (*CUTS_AND_FREEZES, ~Through.BUT_NO_TARGET_NAME)


class Harm(Enum):
    """Gravest first."""

    RAISES = auto()
    STARVED = auto()
    FRESH_LOSS = auto()
    """The loss itself is a new leaf."""
    DEAD_TERM = auto()


class Witness(NamedTuple):
    harm: Harm
    sink: Event
    start: Node
    """The loss, or the dead term."""
    victims: int
    """A mask of the leaves that get no gradient from `start`."""
    through: Through
    """The obstacles but for which they would."""
    is_presumed: bool = False
    """A caller that is out of sight may have loaded the victims, or may not train on the result."""


def explain(reach: Reach, harm: Harm, sink: Event, start: Node, victims: int, suspects: Suspects) -> Witness | None:
    """A witness for the likeliest of the suspects that keeps gradient from some of the victims."""
    victims &= ~reach.live[start]
    if not victims or not reach.through(suspects[-1] | Through.TARGET_NAME)[start] & victims:
        return None
    ordered = (each | names for each in suspects for names in (Through.NOTHING, Through.TARGET_NAME))
    through = next(each for each in ordered if reach.through(each)[start] & victims)
    victims &= reach.through(through)[start]
    if through is Through.ACCIDENT and not reach.through(through | Through.BUT_NO_TARGET_NAME)[start] & victims:
        # The accident only makes a target constant. A `detach()` that keeps the same victims out is the likelier fault.
        through = Through.INTENT if not victims & ~reach.through(Through.INTENT)[start] else through
    return Witness(harm, sink, start, victims, through)

"""What gradpath tells the user."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from gradpath_rules.rewrites import Rewrite
from gradpath_rules.span import Span


class Severity(Enum):
    ERROR = "error"
    """The program will raise."""
    WARNING = "warning"
    """It runs, and silently does the wrong thing."""
    HINT = "hint"
    """Harmless, with a better spelling."""


class Safety(Enum):
    SAFE = "safe"
    """Cannot change what the program computes."""
    UNSAFE = "unsafe"
    """Changes behaviour to what was evidently meant."""
    MANUAL = "manual"
    """The user must choose, so it is never applied in bulk."""


class Related(NamedTuple):
    span: Span
    message: str


@dataclass(frozen=True)
class Fix:
    title: str
    safety: Safety
    rewrites: tuple[Rewrite, ...]
    """Applied together or not at all. They do not overlap, and may lie in several files."""


@dataclass(frozen=True)
class Diagnostic:
    code: str
    name: str
    severity: Severity
    message: str
    span: Span
    related: tuple[Related, ...] = ()
    fixes: tuple[Fix, ...] = ()
    """The best comes first. Bulk fixing takes the first that is not manual."""
    calls: tuple[Span, ...] = ()
    """The call sites that lead to `span`, outermost first, for showing a cause that lies in another file."""
    is_presumed: bool = False
    """It was found under a synthetic caller, so a real one that shows no harm overrules it."""
    victims: tuple[str, ...] = ()
    repair: str | None = None
    """What to do, where no fix can do it."""
    assumed_method: str | None = None
    """The method that it takes to be torch's, though the receiver is not known to be a tensor."""

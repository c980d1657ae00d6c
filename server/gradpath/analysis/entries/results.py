"""The result for one unit, and whether it still holds after an edit."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from gradpath.analysis.entries.outcomes import Outcome
from gradpath.analysis.entries.texts import Text, Texts
from gradpath.analysis.state.files import Basis
from gradpath.project import Project


@dataclass
class UnitResult:
    outcome: Outcome
    covered: frozenset[str] = frozenset()
    """The qualified names of the definitions that need no run of their own after this one."""
    basis: Basis = field(default_factory=Basis)
    needs_caller: bool = False
    """A synthetic caller may find more."""
    texts: dict[str, Text] = field(default_factory=dict)
    """The text of the statements that bind each name in the basis."""
    lines: tuple[int, ...] = ()
    """Where those statements, and the unit's own, stood. Only an outcome with places depends on that."""


def still_holds(result: UnitResult, statements: tuple[ast.stmt, ...], texts: Texts, project: Project) -> bool:
    basis = result.basis
    holds = (
        not basis.uses_environment
        and all(texts.binding(name) == text for name, text in result.texts.items())
        and (not result.outcome.has_places or texts.lines(statements, basis.names) == result.lines)
        and all(project.find_module(*asked) == found for asked, found in basis.imports.items())
        and all(project.version_of(path) == content for path, content in basis.files.items())
    )
    for path in basis.files if holds else ():
        project.read(path)  # Which parts of it the unit read is no longer known.
    return holds

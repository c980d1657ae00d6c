"""How much of a file a keystroke analyses. It may take about as long as a few parses, and leaves the rest for later."""

from __future__ import annotations

import ast
from typing import NamedTuple

from gradpath.analysis.entries.plan import Plan
from gradpath.analysis.entries.units import Unit
from gradpath_rules.flow.graph import TOP_LEVEL

_LEAST_STEPS = 200
_LINES_A_STEP = 6
_MOST_EDITED = 3
"""A change to more definitions is no typing, and is analysed in full."""


class LastRun(NamedTuple):
    steps: int
    covered: frozenset[str]


class Edits:
    """It remembers a file's definitions as they were at the last keystroke, and what each unit's last run took."""

    def __init__(self) -> None:
        self.last_runs: dict[str, LastRun] = {}
        self._known: frozenset[object] = frozenset()

    def keystroke(self, plan: Plan, tree: ast.Module, lines: int) -> Keystroke | None:
        """Returns None if the whole file must be analysed. The present texts become the known ones."""
        now: dict[ast.AST, object] = {tree: plan.texts.of(plan.units[0].statements)}
        now |= {node: (name, plan.texts.passage(node).text) for u in plan.units for node, name in u.definitions.items()}
        known, self._known = self._known, frozenset(now.values())
        names = {unit.name for unit in plan.units}
        self.last_runs = {name: run for name, run in self.last_runs.items() if name in names}
        edited = {node for node, text in now.items() if text not in known}
        if not known or len(edited) > _MOST_EDITED:
            return None
        return Keystroke(plan, edited, tree in edited, self.last_runs, max(_LEAST_STEPS, lines // _LINES_A_STEP))


class Keystroke:
    def __init__(
        self, plan: Plan, edited: set[ast.AST], is_at_top_level: bool, last_runs: dict[str, LastRun], steps: int
    ) -> None:
        self._plan = plan
        self.edited = edited
        self._is_at_top_level = is_at_top_level
        self._last_runs = last_runs
        self._spare = steps
        self._has_deferred = False
        self._is_in_classes = bool(edited) and all(unit.is_class for unit in plan.units if self.touches(unit))

    def touches(self, unit: Unit) -> bool:
        return self._is_at_top_level if unit.name == TOP_LEVEL else not self.edited.isdisjoint(unit.definitions)

    def affords(self, unit: Unit) -> bool:
        """Says whether there is time to run the unit in full, and if so sets that time aside."""
        last = self._last_runs.get(unit.name)
        if last and self._is_bystander(unit):
            return False
        # One that has never had a run of its own is new, or is part of a program that was too long.
        is_afforded = last.steps <= self._spare if last else not self._has_deferred
        self._has_deferred |= not is_afforded
        self._spare -= last.steps if last and is_afforded else 0
        return is_afforded

    def _is_bystander(self, unit: Unit) -> bool:
        """Code that trains nothing takes a class as one opaque module, so an edit of the class seldom concerns it."""
        is_untouched = unit.name != TOP_LEVEL and not self.touches(unit)
        return self._is_in_classes and is_untouched and not self._plan.may_train(unit)

    def covered_by(self, unit: Unit) -> frozenset[str]:
        """What a deferred unit will probably run, and so needs no run meanwhile."""
        return last.covered if (last := self._last_runs.get(unit.name)) else frozenset()

"""Which methods of a long class a keystroke must run again."""

from __future__ import annotations

import ast

from gradpath.analysis.entries.texts import Texts
from gradpath.analysis.entries.units import Unit
from gradpath.source.fragments import first_line_of

_SHORTEST_IN_LINES = 200
"""A shorter class is run whole at once."""
_MOST_EDITED = 3


class Edits:
    """It remembers the text of each method as it was last run."""

    def __init__(self) -> None:
        self._known: dict[str, frozenset[str]] = {}

    def since_last_run(self, unit: Unit, texts: Texts) -> set[ast.AST] | None:
        """Returns the unit's edited methods, or None if all must run. The present texts become the known ones."""
        if not unit.is_class or (unit.statements[0].end_lineno or 0) - unit.statements[0].lineno < _SHORTEST_IN_LINES:
            return None
        now = {node: texts.passage(node).text for node in unit.definitions}
        known, self._known[unit.name] = self._known.get(unit.name), frozenset(now.values())
        edited: set[ast.AST] = {node for node, text in now.items() if known is None or text not in known}
        return None if known is None or len(edited) > _MOST_EDITED else edited

    def keep_only(self, names: set[str]) -> None:
        self._known = {name: texts for name, texts in self._known.items() if name in names}


def lines_of_others(unit: Unit, edited: set[ast.AST]) -> list[range]:
    return [range(first_line_of(node), (node.end_lineno or 0) + 1) for node in unit.definitions if node not in edited]

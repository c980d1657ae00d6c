"""Which definitions may train something, and so are worth following into submodules and other files."""

from __future__ import annotations

import ast

from gradpath.analysis.entries.texts import Texts
from gradpath.analysis.entries.units import Unit
from gradpath.semantics.vocabulary import TRAINING_CALL

_LONGEST_CHAIN = 4
_CALLED_EVERYWHERE = frozenset({"__init__", "forward", "backward"})


def top_level_may_train(units: list[Unit], texts: Texts) -> bool:
    """Whether any code in the file trains, or its loose statements start something like `main()`."""
    called = (name for statement in units[0].statements for name in texts.passage(statement).called_names)
    return _any_trains(units, texts) or any(map(TRAINING_CALL.match, called))


def training_definitions(units: list[Unit], texts: Texts) -> set[ast.AST]:
    """`main`, the functions and methods whose own text trains, and those that call them."""
    found: set[ast.AST] = {each for unit in units for each in unit.statements if getattr(each, "name", "") == "main"}
    if not _any_trains(units, texts):
        return found
    owners = {node: unit.name for unit in units for node in unit.definitions}
    found.update(node for node in owners if texts.passage(node).trains)
    added = [node for node in owners if node in found]
    for _ in range(_LONGEST_CHAIN):
        names = {name for node in added for name in (node.name, owners[node])} - _CALLED_EVERYWHERE
        added = [
            node for node in owners if node not in found and not names.isdisjoint(texts.passage(node).called_names)
        ]
        found.update(added)
    return found


def _any_trains(units: list[Unit], texts: Texts) -> bool:
    return any(texts.passage(statement).trains for unit in units for statement in unit.statements)

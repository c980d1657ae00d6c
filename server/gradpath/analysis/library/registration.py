"""Making a layer or a parameter part of a module."""

from __future__ import annotations

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.notes import WEIGHTS
from gradpath.analysis.core.syntax import Syntax
from gradpath.analysis.core.values import (
    Kind,
    Module,
    Symbol,
    Value,
    alternatives,
)
from gradpath.analysis.language.members import leaves_in
from gradpath_rules.flow.events import Attach


def adopt(m: Machine, owner: Module, name: str, value: Value, site: Syntax) -> None:
    for child in alternatives(value):
        if type(child) is Module:
            if not child.is_adopted and child.layer is not owner.layer.root:
                child.layer.parent, child.layer.name = owner.layer, name
        elif type(child) is Symbol and child.is_parameter:
            if not child.is_adopted:
                child.node.layer, child.node.name = owner.layer, name
        elif type(child) is Symbol and child.kind is Kind.MODULE:
            if WEIGHTS in child.memo and not child.is_adopted:
                child.memo[WEIGHTS].node.layer, child.memo[WEIGHTS].node.name = owner.layer, name
        else:
            continue
        child.is_adopted = True
        if owner.built_at and m.graph.optimizers and (leaves := leaves_in(m, child)):
            m.emit(Attach, m.span(site), tuple(leaves), owner.layer)

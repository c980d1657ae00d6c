"""Finding the project's class for an object that was made out of sight, and building one to stand for it."""

from __future__ import annotations

import ast

from gradpath.analysis.python.calls.definitions import evaluate_in
from gradpath.analysis.python.classes.ancestry import ancestry_of
from gradpath.analysis.python.names.bindings import bindings_of
from gradpath.analysis.python.names.top_level import top_level_name
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax, last_name
from gradpath.analysis.state.value_builder import CONSTANT
from gradpath.analysis.state.values import Call, Class, Instance, Kind, Module, Scope, Symbol, Value
from gradpath.index import Definition
from gradpath.index.summaries import trains
from gradpath.source.fragments import parse_fragment
from gradpath.source.skimming import lines_of
from gradpath_rules import guesses
from gradpath_rules.flow.nodes import Origin

_MOST_STAND_INS = 8
_MOST_SUBCLASSES = 6


def is_unresolved(value: Value) -> bool:
    """Returns whether nothing is known of the value, not even that it is a tensor or a model."""
    return type(value) is Symbol and value.kind is Kind.UNKNOWN and not (value.weights or value.fields)


def of_declared_type(m: Machine, annotation: ast.expr | None, scope: Scope, site: Syntax) -> Instance | None:
    """An instance of the annotated class, if that is the project's and takes part in training."""
    options = (evaluate_in(m, scope, each) for each in _alternatives(annotation))
    cls = next((each for each in options if type(each) is Class), None)
    if cls is None or not (ancestry_of(m, cls).is_module or trains(lines_of(cls.node, cls.scope.source))):
        return None
    return _stand_in(m, _concrete(m, cls), site)


def declared_attribute(m: Machine, instance: Instance, name: str, site: Syntax) -> Instance | None:
    """An instance of the class that `name: Class` declares in the owner's class or one of its bases."""
    for cls in ancestry_of(m, instance.cls).classes if instance.cls else ():
        for statement in bindings_of(cls.node).get(name, ()):
            if isinstance(statement, ast.AnnAssign):
                return of_declared_type(m, statement.annotation, cls.scope, site)
    return None


def only_class_with(m: Machine, receiver: Symbol, method: str, site: Syntax) -> Instance | None:
    """An instance of the one class in the project that has this method, if that computes a loss or trains."""
    is_telling = guesses.LOSS.search(method) or ("_" in method.strip("_") and guesses.TRAINING_ACTION.search(method))
    is_unseen = receiver.node is not CONSTANT and receiver.node.origin in (Origin.INPUT, Origin.UNKNOWN)
    if not (m.world and is_telling and is_unseen and receiver.kind is Kind.UNKNOWN):
        return None
    owners = m.world.index.with_method(method)
    if len(owners) != 1 or not any(map(owners[0].source.mentions, ("import torch", "from torch"))):
        return None
    if (cls := _class_of(m, owners[0])) is None:
        return None
    if (cls.node, receiver) not in m.files.lazy:
        m.files.lazy[cls.node, receiver] = _stand_in(m, cls, site)
    found: Instance | None = m.files.lazy[cls.node, receiver]
    m.builder.graph.rests_on_guess |= found is not None
    return found


def _alternatives(annotation: ast.expr | None) -> list[ast.expr]:
    match annotation:
        case ast.Constant(value=str(text)) if isinstance(parsed := parse_fragment(text, annotation.lineno), list):
            return [each for quoted in parsed if isinstance(quoted, ast.Expr) for each in _alternatives(quoted.value)]
        case ast.BinOp(left=left, right=right):
            return _alternatives(left) + _alternatives(right)
        case ast.Subscript(slice=inner) if last_name(annotation) in ("Optional", "Union"):
            return [each for member in getattr(inner, "elts", [inner]) for each in _alternatives(member)]
        case ast.Name() | ast.Attribute():
            return [annotation]
    return []


def _concrete(m: Machine, cls: Class) -> Class:
    """An abstract class gives each world one of its subclasses."""
    assert m.world is not None
    if not guesses.ABSTRACT.search(lines_of(cls.node, cls.scope.source)):
        return cls
    candidates = (_class_of(m, each) for each in m.world.index.subclasses(cls.node.name)[:_MOST_SUBCLASSES])
    heirs = {
        each.node.name: each
        for each in candidates
        if each and any(base.node is cls.node for base in ancestry_of(m, each).classes)
    }
    return heirs[m.world.pick(f"member of {cls.node.name}", list(heirs))] if heirs else cls


def _class_of(m: Machine, definition: Definition) -> Class | None:
    source = m.files.source if definition.source.path == m.files.source.path else definition.source
    found = top_level_name(m, source, definition.node.name)
    return found if type(found) is Class else None


def _stand_in(m: Machine, cls: Class, site: Syntax) -> Instance | None:
    assert m.world is not None
    if m.world.stand_ins >= _MOST_STAND_INS or m.builder.is_dry_run:
        return None
    m.world.stand_ins += 1
    with m.as_at_start(cls.scope):
        built = m.call(cls, Call(cls.node, [], {}, is_open=True))
    if type(built) is Module:
        built.layer.is_prepared = True  # Its real maker may have loaded it.
    return built if isinstance(built, Instance) else None

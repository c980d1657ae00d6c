"""The submodules and parameters that a module has registered."""

from __future__ import annotations

from dataclasses import dataclass

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import Const, Items, Key, Kind, Module, OneOf, Symbol, Value, alternatives
from gradpath_rules import guesses
from gradpath_rules.flow.nodes import Fact, Node, Origin
from gradpath_rules.queries.walks import leaf_of

_MEMBERS_A_STEP = 16


@dataclass(slots=True)
class Member:
    name: str
    value: Module | Symbol
    is_exact: bool
    """It is False where the name's numbers, or the member's presence, are not known."""


def members(m: Machine, module: Module, prefix: str = "", is_exact: bool = True) -> list[Member]:
    """`prefix` and `is_exact` are those of the module itself, as a member of another."""
    found = []
    for key, stored in module.fields.items():
        if type(stored) is Const:  # Most fields of a layer are its options.
            continue
        entries = enumerate(stored.values) if type(stored) is Items else [(key, stored)] if type(key) is str else []
        are_exact = is_exact and not module.is_sampled and (type(stored) is not Items or stored.exact)
        for name, entry in entries:
            options = alternatives(m.values.present(entry)) if type(entry) is OneOf else [entry]
            for value in options:
                if type(value) is Module or (type(value) is Symbol and _is_registered(value)):
                    found.append(Member(f"{prefix}{name}", value, are_exact and len(options) == 1))
    return found


def _is_registered(symbol: Symbol) -> bool:
    return symbol.is_parameter or symbol.kind is Kind.MODULE or symbol.weights is not None or _is_borrowed(symbol)


def _is_borrowed(symbol: Symbol) -> bool:
    """Returns whether it is a part of a library's model, as in `self.stem = resnet.conv1`."""
    weights = symbol.whole and symbol.owner.weights
    is_librarys = bool(weights and weights.node.layer and weights.node.layer.is_outside)
    return is_librarys and not guesses.MODEL_DETAIL.search(symbol.node.operation)


def descendants(m: Machine, module: Module) -> list[Member]:
    """The module and everything registered below it, each once, by dotted name."""
    found: dict[Value, Member] = {}
    pending = [Member("", module, True)]
    while pending:
        member = pending.pop()
        if found.setdefault(member.value, member) is not member:
            continue
        if type(member.value) is Symbol:
            heads = heads_of(m, member.value) if member.value.fields else ()
            pending += [Member(f"{member.name}.{head.layer.name}", head, False) for head in heads]
        elif type(member.value) is Module:
            inner = members(m, member.value, f"{member.name}." if member.name else "", member.is_exact)
            pending += sorted(inner, key=_comes_after_parameters)[::-1]
    m.budget.charge(len(found) // _MEMBERS_A_STEP)
    return list(found.values())


def _comes_after_parameters(member: Member) -> bool:
    """torch lists a module's own parameters before those of its children."""
    return type(member.value) is not Symbol or not member.value.is_parameter


def parameters(m: Machine, module: Module) -> list[Member]:
    found: dict[Symbol, Member] = {}
    for member in descendants(m, module):
        if type(value := member.value) is Symbol:
            weights = value if value.is_parameter else summary_weights(m, value)
            found.setdefault(weights, member if weights is value else Member(member.name, weights, False))
    return list(found.values())


def is_open(m: Machine, module: Module) -> bool:
    """Returns whether it may have parameters that nothing here stands for."""
    return any(Key.OPEN in member.value.fields for member in descendants(m, module))


def heads_of(m: Machine, model: Symbol) -> list[Module]:
    """The modules that the program has put into a library's model."""
    fields = (each for field in model.fields.values() for each in alternatives(m.values.present(field)))
    return [each for each in fields if type(each) is Module and each.layer.parent and each.layer.parent.is_outside]


def summary_weights(m: Machine, model: Symbol) -> Symbol:
    root = model.owner
    weights = root.weights
    if weights is None:
        node = m.builder.node(root.node.span, "weights", Origin.LEAF, (), Fact.MAY)
        node.name = root.node.name
        weights = m.heap.edit(root).weights = m.values.tensor(node)
    return weights


def leaves_in(m: Machine, value: Module | Symbol) -> list[Node]:
    """The trainables that it is, or holds."""
    if isinstance(value, Symbol):
        heads = heads_of(m, value) if value.weights else ()
        symbols: list[Value] = [value.weights or value, *(each.value for head in heads for each in parameters(m, head))]
    else:
        symbols = [member.value for member in parameters(m, value)]
    return [leaf for symbol in symbols if (leaf := leaf_of(m.values.node_of(symbol)))]

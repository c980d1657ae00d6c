"""Recording that a place which held trainables is given something else."""

from __future__ import annotations

from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.parameters import leaves_in
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.values import Key, Module, Scope, Store, Symbol, Value, alternatives
from gradpath_rules.flow.events import Displace, Rebind
from gradpath_rules.flow.nodes import Fact, Origin
from gradpath_rules.queries.walks import leaf_of


def note_rebinding(m: Machine, store: Store, key: object, name: str, new: Value, site: Syntax) -> None:
    """Call it before the write. `name` is the place as the user spells it."""
    old = store.fields.get(key)
    if not m.builder.graph.optimizers or old is None:
        return
    if type(store) is Module and Key.OPEN in store.fields and type(new) is Symbol and not new.is_parameter:
        return  # A reparametrisation has taken the parameter out of the module, or this write would raise.
    if type(store) is Scope and type(new) is Symbol and new.is_parameter and new.is_registered:
        return  # The variable moves on to another parameter, and no module changes.
    is_callers = type(store) is Scope and type(old) is Symbol and old.is_tensor and old.born < store.born
    is_callers = is_callers and m.builder.graph.optimizers[-1].time < store.born  # The caller keeps its tensor.
    if not is_callers and old is not new and isinstance(old, (Module, Symbol)) and (leaves := leaves_in(m, old)):
        fresh = leaves_in(m, new) if isinstance(new, (Module, Symbol)) else []
        if set(fresh).isdisjoint(leaves) and (fresh or not _may_be_applied_to(m, new, old)):
            m.builder.emit(Rebind, m.span(site), name, tuple(leaves), tuple(fresh))
    event = note_displacement(m, name, old, new, site)
    if event and is_callers:
        m.heap.edit(event).is_local = True
    elif event and store.born < m.builder.graph.began:

        def settle() -> None:
            m.heap.edit(event).outlasts_entry = new in alternatives(store.fields.get(key) or old)

        m.worklist.postponed.append(settle)


def _may_be_applied_to(m: Machine, new: Value, old: Value) -> bool:
    """Returns whether it is as in `x = layer(x)`, where the variable moves on and the tensor stays in use."""
    if type(old) is not Symbol or type(new) is not Symbol or new.node.origin is not Origin.UNKNOWN:
        return False
    return any(edge.source is m.values.node_of(old) for edge in new.node.edges)


def note_displacement(m: Machine, name: str, old: Value, new: Value, site: Syntax) -> Displace | None:
    if type(old) is not Symbol or type(new) is not Symbol or new.base or new.data_of or not new.is_tensor:
        return None
    leaf, copy = m.values.node_of(old), m.values.node_of(new)
    if leaf.origin is not Origin.LEAF or leaf.requires_grad is not Fact.MUST or copy.base or leaf_of(copy) is leaf:
        return None
    return m.builder.emit(Displace, m.span(site), name, leaf, copy)

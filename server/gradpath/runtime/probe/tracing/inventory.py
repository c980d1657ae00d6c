"""The modules and optimizers that the program has made, and the parameters that they hold."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..identity import IdentityMap
from ..locating.origins import attribute_assignment, variable_holding
from ..locating.running import running_modules
from ..locating.sites import Sites
from ..records import Module, Optimizer, Parameter, Record, Sink
from ..tensors import describe_tensor, grad_fn, is_continuous
from .sharding import Slot, is_distributed, occupant, slots_in
from .values import Leaf, Values


@dataclass
class _Entry:
    id: int
    stack: int
    name: str | None = None
    alias: str | None = None
    """What a function that was handed it calls it, for lack of a better name."""
    is_loaded: bool = False
    was_training: bool = False
    is_users: bool = False
    is_announced: bool = False
    has_stepped: bool = False
    slots: dict[str, Leaf] = field(default_factory=dict)
    """A module's parameters. Sharding swaps the tensor under a name many times, and the leaf stays."""


class Inventory:
    """Nothing is sent until a survey, so a module that a loop makes and drops costs no memory."""

    def __init__(self, sink: Sink, values: Values, sites: Sites) -> None:
        self._sink = sink
        self._sites = sites
        self._values = values
        self._ids = itertools.count(1)
        self._announced: dict[tuple[type, int], Record] = {}
        self._modules: IdentityMap[torch.nn.Module, _Entry] = IdentityMap()
        self._optimizers: IdentityMap[torch.optim.Optimizer, _Entry] = IdentityMap()
        self.has_optimizer = False
        """One has been seen, whether or not it is still alive."""
        values.recognise = self._recognise

    @property
    def optimizers(self) -> list[Hashable]:
        """The lineage of each that is alive."""
        return [_lineage(optimizer, entry) for optimizer, entry in self._optimizers.items()]

    def awaits_optimizer(self) -> bool:
        return not all(entry.has_stepped for _, entry in self._optimizers.items())

    def count_step(self, optimizer: torch.optim.Optimizer) -> Hashable:
        entry = self._entry(self._optimizers, optimizer)
        entry.has_stepped = True
        return _lineage(optimizer, entry)

    def add_untraced(self, optimizer: torch.optim.Optimizer) -> None:
        self._entry(self._optimizers, optimizer)

    def discover(self, modules: Sequence[torch.nn.Module]) -> int | None:
        """Takes modules, each inside the next, that may be older than the probe. Returns the id of the first."""
        if modules and self._modules.get(modules[-1]) is None:
            self._adopt(self._entry(self._modules, modules[-1]), modules[-1])
        entry = self._modules.get(modules[0]) if modules else None
        return entry.id if entry else None

    def add_module(self, module: torch.nn.Module, is_users: bool) -> None:
        entry = self._entry(self._modules, module)
        entry.is_users = is_users
        entry.stack = self._values.stack  # Its own constructor may have named it first.
        for name, parameter in vars(module).get("_parameters", {}).items():  # A copy comes with its parameters.
            if parameter is not None and (leaf := self._values.leaves.get(parameter)):
                entry.slots[name] = leaf

    def register(self, module: torch.nn.Module, name: str, parameter: torch.Tensor) -> None:
        if leaf := self._values.leaves.get(parameter):
            self._entry(self._modules, module).slots[name] = leaf
            if is_distributed():  # FSDP is about to flatten its shape away.
                self._describe(parameter, leaf)

    def mark_loaded(self, module: torch.nn.Module) -> None:
        self._entry(self._modules, module).is_loaded = True

    def label(self, owner: Any, name: str, is_alias: bool, stack: int) -> None:
        if isinstance(owner, torch.nn.Module):
            self.discover([owner])
            entry = self._modules.get(owner)
        else:
            entry = self._optimizers.get(owner)
        if entry and not entry.stack and name != "self":  # It was made out of the user's sight, as by unpickling.
            entry.stack = stack
        if entry and not is_alias:
            entry.name = entry.name or name
        elif entry and name != "self":
            entry.alias = entry.alias or name

    def id_of(self, optimizer: torch.optim.Optimizer) -> int | None:
        entry = self._optimizers.get(optimizer)
        return entry.id if entry and entry.is_announced else None

    def survey(self) -> None:
        """Looking beats listening for registrations, which `deepcopy` and `ModuleList.insert` go around."""
        pending = [module for module, _ in self._modules.items()]
        for module in pending:
            children = {name: child for name, child in vars(module).get("_modules", {}).items() if child is not None}
            pending += [child for child in children.values() if self._modules.get(child) is None]
            self._survey_module(module, children)
        for optimizer, _ in self._optimizers.items():
            self.survey_optimizer(optimizer)

    def survey_optimizer(self, optimizer: torch.optim.Optimizer, is_new: bool = False) -> int:
        is_older = not is_new and self._optimizers.get(optimizer) is None
        entry = self._entry(self._optimizers, optimizer)
        if is_older:
            self._adopt(entry, optimizer)
        entry.is_announced = self.has_optimizer = True
        groups = tuple(
            tuple(leaf.node for parameter in group["params"] for leaf in self._held(parameter))
            for group in getattr(optimizer, "param_groups", ())
        )
        kind = type(optimizer)
        is_stock = kind.__module__.startswith("torch.optim")
        self._announce(Optimizer(entry.id, kind.__name__, entry.stack, entry.name, groups, is_stock))
        return entry.id

    def leaves_of(self, parameter: torch.Tensor) -> list[Leaf]:
        """The known leaves that a tensor is, or holds in flattened form."""
        if slots := slots_in(parameter):
            return list(filter(None, map(self._leaf_in, slots)))
        return [leaf] if (leaf := self._values.leaves.get(parameter)) else []

    def _survey_module(self, module: torch.nn.Module, children: dict[str, torch.nn.Module]) -> None:
        entry, stored = self._entry(self._modules, module), vars(module)
        parameters = {name: leaf for name, leaf in entry.slots.items() if isinstance(stored.get(name), torch.Tensor)}
        parameters = parameters if is_distributed() else {}  # FSDP leaves plain attributes where parameters were.
        for name, parameter in stored.get("_parameters", {}).items():
            if parameter is None or slots_in(parameter):
                continue
            if leaf := self._leaf(parameter) or (is_distributed() and entry.slots.get(name)):
                parameters[name] = entry.slots[name] = leaf
        entry.was_training |= bool(stored.get("training"))
        self._announce(
            Module(
                entry.id,
                type(module).__name__,
                entry.stack,
                entry.name or entry.alias,
                {str(name): self._entry(self._modules, child).id for name, child in children.items()},
                {str(name): leaf.node for name, leaf in parameters.items()},
                entry.is_loaded,
                not entry.was_training,
                entry.is_users,
                stored.get("find_unused_parameters") is False and not stored.get("static_graph"),
            )
        )

    def _adopt(self, entry: _Entry, owner: object) -> None:
        if origin := variable_holding(owner, self._sites):
            entry.name, entry.stack = origin.name, origin.stack or entry.stack
        if isinstance(owner, torch.nn.Module):
            self._adopt_children(owner, entry.stack)

    def _adopt_children(self, module: torch.nn.Module, stack: int) -> None:
        for name, child in vars(module).get("_modules", {}).items():
            if child is not None and self._modules.get(child) is None:
                entry, assigned = self._entry(self._modules, child), attribute_assignment(module, name, self._sites)
                entry.stack, entry.is_users = assigned or stack, assigned is not None
                self._adopt_children(child, entry.stack)

    def _held(self, parameter: torch.Tensor) -> list[Leaf]:
        return self.leaves_of(parameter) if slots_in(parameter) else list(filter(None, [self._leaf(parameter)]))

    def _leaf(self, parameter: torch.Tensor) -> Leaf | None:
        if grad_fn(parameter) is not None or not is_continuous(parameter):
            return None
        self._values.known(parameter)
        if (leaf := self._values.leaves.get(parameter)) is not None:
            self._values.follow_flag(parameter, leaf)
            self._describe(parameter, leaf)
        return leaf

    def _describe(self, parameter: torch.Tensor, leaf: Leaf) -> None:
        description = describe_tensor(parameter)
        earlier = self._announced.get((Parameter, leaf.node))
        if isinstance(earlier, Parameter) and len(description.shape) == 1 and earlier.description.shape:
            description = description._replace(shape=earlier.description.shape) if is_distributed() else description
        self._announce(Parameter(leaf.node, leaf.frozen, description, *leaf.beginning))

    def _leaf_in(self, slot: Slot) -> Leaf | None:
        entry = self._modules.get(slot.module)
        return entry.slots.get(slot.name) if entry else None

    def _recognise(self, stranger: torch.Tensor) -> bool:
        """A tensor that sharding has put in a parameter's place is that parameter."""
        if isinstance(stranger, torch.nn.Parameter):
            self.discover(running_modules())
        if not is_distributed():
            return False
        slots = slots_in(stranger if stranger._base is None else stranger._base)
        if not slots and isinstance(stranger, torch.nn.Parameter):
            slots = [Slot(module, name) for module, entry in self._modules.items() for name in entry.slots]
        found = False
        for slot in slots:
            tensor, leaf = occupant(slot), self._leaf_in(slot)
            if tensor is not None and leaf and self._values.leaves.get(tensor) is None:
                self._values.identify(tensor, leaf)
                found |= tensor is stranger
        return found

    def _entry(self, table: IdentityMap[Any, _Entry], owner: object) -> _Entry:
        if (entry := table.get(owner)) is None:
            table.set(owner, entry := _Entry(next(self._ids), self._values.stack))
        return entry

    def _announce(self, record: Module | Optimizer | Parameter) -> None:
        if self._announced.get(key := (type(record), record[0])) != record:
            self._announced[key] = record
            self._sink(record)


def _lineage(optimizer: torch.optim.Optimizer, entry: _Entry) -> Hashable:
    """What an optimizer has in common with one that a loop builds in its place."""
    first = next((parameter for group in getattr(optimizer, "param_groups", ()) for parameter in group["params"]), None)
    return entry.stack, id(first)

"""Recording what one operation read and what it made."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from typing import Any

import torch

from ..identity import IdentityMap
from ..locating.running import is_loading
from ..measuring.starts import made_from, written_by
from ..records import Facts, Input, Role, Unfreeze
from ..tensors import grad_fn, is_continuous, is_trainable_leaf, shape_of, tensors_in
from .exports import is_array
from .recorder import Recorder
from .values import HAS_GRAPH, NO_FACTS

_CONSTANT_TYPES = (int, float, bool, str)
_LONGEST_PLAIN_LIST = 256
"""A longer list that starts with no tensor is data, and is not searched further."""


@dataclass
class Operands:
    """Read before the operation runs, because an in-place write changes them."""

    inputs: list[Input] = field(default_factory=list)
    tensors: list[torch.Tensor] = field(default_factory=list)
    constants: list[tuple[int | str, object]] = field(default_factory=list)
    had_graph: bool = False
    foreign: bool = False
    """It was given a float or an array, which may once have been a tensor."""
    base: int | None = None
    """The node of the tensor that the written one is a view of."""
    rounds: bool = False
    """A division with a `rounding_mode`."""


class Operations:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._values = recorder.values
        self._exports = recorder.exports
        self._unwrapped: IdentityMap[torch.Tensor, weakref.ref[torch.Tensor]] = IdentityMap()
        """Whose `.data` each is, for a write to it changes that tensor's value."""
        self.consumed: set[int] = set()
        """The nodes whose graph something continues."""

    def read(self, args: tuple[Any, ...], kwargs: dict[str, Any], written: object = None) -> Operands:
        operands = Operands(rounds=kwargs.get("rounding_mode") is not None)
        slots: list[tuple[int | str, object]] = [*enumerate(args), *kwargs.items()]
        for slot, value in slots:
            if type(value) in _CONSTANT_TYPES:
                operands.constants.append((slot, value))
            if slot != "out":
                self._gather(value, slot, operands)
        if isinstance(written, torch.Tensor) and written._base is not None:
            operands.base = self._recorder.node_of(written._base)
        return operands

    def record(
        self, name: str, operands: Operands, result: object, written: object = None, role: Role = Role.CALL
    ) -> None:
        if isinstance(written, torch.Tensor):
            self._record_write(name, operands, written)
            owner = self._unwrapped.get(written if written._base is None else written._base)
            self.initialise(name, written)
            if owner and (original := owner()) is not None:
                self.set_data(original, self.read((original, written), {}))
            return
        if name == "Tensor.data" and isinstance(result, torch.Tensor):
            self._unwrapped.set(result, weakref.ref(operands.tensors[0]))
        for tensor in tensors_in(result):
            if not any(tensor is operand for operand in operands.tensors):  # As from `to` or `contiguous`.
                self._record_tensor(role, name, operands, tensor)

    def initialise(self, name: str, written: torch.Tensor) -> None:
        """Notes a write to the whole of a parameter, or of its `.data`."""
        owner = self._unwrapped.get(written)
        parameter = owner() if owner else written
        if parameter is not None and (leaf := self._values.leaves.get(parameter)):
            leaf.beginning = written_by(name, leaf.beginning, self._values.stack, is_loading())

    def begin(self, parameter: torch.Tensor, source: object) -> None:
        """Notes that a parameter takes another tensor's values."""
        values = self._values
        if (leaf := values.leaves.get(parameter)) and isinstance(source, torch.Tensor):
            operation = values.constants.get(values.known(source) or 0, "")
            leaf.beginning = made_from(operation, values.stack, is_loading())

    def export(self, name: str, operands: Operands, value: object) -> None:
        if self._is_constant(operands.inputs):
            return
        node = self._values.add(Role.TO_PYTHON, name, operands.inputs[:1], self._caller())
        self._exports.remember(value, node)
        if name == "Tensor.__float__" and isinstance(value, float):
            self._exports.remember_conversion(value, node, self._values.stack)

    def rewrap(self, name: str, operands: Operands, result: torch.Tensor) -> None:
        inputs = [] if self._is_constant(operands.inputs) else operands.inputs
        facts = self._circumstances(operands) if inputs else NO_FACTS
        if is_continuous(result) and (result.requires_grad or isinstance(result, torch.nn.Parameter)):
            self._values.add_leaf(result, Role.REWRAP, name, inputs, facts)
        elif inputs:
            self._values.assign(result, self._values.add(Role.REWRAP, name, inputs, facts))
        else:
            self._values.assign(result, self._values.constant(name))

    def set_flag(self, tensor: torch.Tensor, operands: Operands) -> None:
        if grad_fn(tensor) is not None:
            return
        if (leaf := self._values.leaves.get(tensor)) is not None:
            was_frozen = leaf.frozen is not None
            library = self._recorder.sites.library_line()
            self._values.follow_flag(tensor, leaf, Facts(library=library))
            explicit = was_frozen or isinstance(tensor, torch.nn.Parameter)
            if tensor.requires_grad and explicit and library is None:
                self._recorder.event(Unfreeze(self._values.stack, leaf.node))
        elif tensor.requires_grad:
            inputs = [] if self._is_constant(operands.inputs) else operands.inputs[:1]
            self._values.add_leaf(tensor, Role.FLAG, "requires_grad", inputs, self._circumstances(operands))

    def set_data(self, tensor: torch.Tensor, operands: Operands) -> None:
        """`t.data = x` gives `t` the value of `x`, and none of its graph. A parameter stays what it is."""
        values = self._values
        if values.leaves.get(tensor) is None and not self._is_constant(operands.inputs[1:]):
            source = Input(operands.inputs[1].node, 0)
            node = values.add(Role.CALL, "Tensor.data", [source], self._circumstances(operands))
            if grad_fn(tensor) is not None:
                node = values.add(Role.AUTOGRAD, "data", [operands.inputs[0], Input(node, 1)], HAS_GRAPH)
            values.assign(tensor, node)

    def forget(self, tensor: torch.Tensor) -> None:
        self._unwrapped.pop(tensor)
        for data, owner in self._unwrapped.items():
            if owner() is tensor:
                self._unwrapped.pop(data)

    def _gather(self, value: object, slot: int | str, operands: Operands) -> None:
        if isinstance(value, torch.Tensor):
            operands.tensors.append(value)
            operands.had_graph |= value.requires_grad
            operands.inputs.append(Input(self._recorder.node_of(value), slot, is_continuous(value)))
        elif isinstance(value, (tuple, list)):
            if node := self._exports.node_of(value):
                operands.inputs.append(Input(node, slot))
            elif len(value) <= _LONGEST_PLAIN_LIST or isinstance(value[0], torch.Tensor):
                for item in value:
                    self._gather(item, slot, operands)
            else:
                operands.foreign = self._exports.any
        elif self._exports.any and (isinstance(value, float) or is_array(value) or type(value).__module__ == "numpy"):
            if node := self._exports.node_of(value):
                operands.inputs.append(Input(node, slot))
            else:
                operands.foreign = True

    def _record_write(self, name: str, operands: Operands, tensor: torch.Tensor) -> None:
        values = self._values
        if grad_fn(tensor) is None and (leaf := values.leaves.get(tensor)):
            if name == "Tensor.detach_":
                values.follow_flag(tensor, leaf)
            return  # An initialisation or an update: the parameter is still the same leaf.
        if tensor.requires_grad and not torch.is_grad_enabled():
            return  # Autograd does not see this write either.
        node = self._record_tensor(Role.CALL, name, operands, tensor)
        base = tensor._base
        if base is None or operands.base is None or node in values.constants:
            return
        has_graph = grad_fn(base) is not None
        if has_graph or values.leaves.get(base) is None:
            inputs = [Input(operands.base, 0), Input(node, 1)]
            values.assign(base, values.add(Role.AUTOGRAD, name, inputs, Facts(graph=has_graph)))

    def _record_tensor(self, role: Role, name: str, operands: Operands, tensor: torch.Tensor) -> int:
        values, inputs, foreign, rounds = self._values, operands.inputs, operands.foreign, operands.rounds
        if grad_fn(tensor) is not None:
            facts = Facts(graph=True, foreign=foreign, rounds=rounds) if foreign or rounds else HAS_GRAPH
            node = values.add(role, name, inputs, facts, constants=operands.constants, shape=shape_of(tensor))
            self.consumed.update([each.node for each in inputs])
        elif is_trainable_leaf(tensor):
            facts = self._circumstances(operands)._replace(foreign=foreign)
            return values.add_leaf(tensor, role, name, [] if self._is_constant(inputs) else inputs, facts)
        elif self._is_constant(inputs) and not foreign:
            node = values.constant(name)
            if name == "Tensor.data" and inputs[0].node in values.gradients:
                values.gradients.add(node)
        else:
            facts = self._circumstances(operands)._replace(foreign=foreign, discrete=not is_continuous(tensor))
            node = values.add(role, name, inputs, facts, constants=operands.constants)
        values.assign(tensor, node)
        return node

    def _is_constant(self, inputs: list[Input]) -> bool:
        return all(each.node in self._values.constants for each in inputs)

    def _circumstances(self, operands: Operands) -> Facts:
        """Returns the facts that explain a result with no graph. They are too slow to gather for every result."""
        if not operands.had_graph:
            return NO_FACTS
        return self._caller(None if torch.is_grad_enabled() else self._recorder.grad_mode.cause)

    def _caller(self, no_grad: int | None = None) -> Facts:
        sites = self._recorder.sites
        within = sites.called_by_user()
        return Facts(within=within, library=sites.library_line() if within else None, no_grad=no_grad)

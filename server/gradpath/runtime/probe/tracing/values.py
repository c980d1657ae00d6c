"""Which recorded node each tensor currently is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..identity import IdentityMap
from ..measuring.starts import Beginning
from ..records import Facts, Input, Node, Role, Sink
from ..tensors import grad_fn, is_continuous, is_lazy, is_trainable_leaf
from .folding import Folding
from .gradients import Gradients

NO_FACTS = Facts()
HAS_GRAPH = Facts(graph=True)


@dataclass(eq=False)
class Leaf:
    node: int
    frozen: int | None = None
    """The node that uses read while `requires_grad` is off."""
    beginning: Beginning = Beginning()  # noqa: RUF009 - a tuple


class Values:
    """A tensor with a graph is known by a mark on its `grad_fn`, which in-place writes and views cannot mislead."""

    def __init__(self, sink: Sink, gradients: Gradients) -> None:
        self._sink = sink
        self._gradients = gradients
        self._mark = object()  # A graph may outlive this probe, and meet the next.
        self._graphless: IdentityMap[torch.Tensor, int] = IdentityMap()
        self._constant_at: dict[tuple[int, str], int] = {}
        self.folding = Folding()
        self.leaves: IdentityMap[torch.Tensor, Leaf] = IdentityMap()
        self.constants: dict[int, str] = {}
        """The nodes that owe nothing to any leaf, each with its operation."""
        self.gradients: set[int] = set()
        """The constants that are some tensor's `.grad`."""
        self.count = 0
        self.stack = 0
        """The stack that new nodes are recorded at."""
        self.recognise: Callable[[torch.Tensor], bool] = lambda tensor: False
        """Says whether a tensor that was made out of sight has turned out to be a known parameter."""

    def add(
        self,
        role: Role,
        operation: str,
        inputs: Sequence[Input],
        facts: Facts = NO_FACTS,
        is_parameter: bool = False,
        constants: Sequence[tuple[int | str, object]] = (),
        shape: tuple[int, ...] | None = None,
    ) -> int:
        record = Node(self.count + 1, self.stack, role, operation, tuple(inputs), facts, tuple(constants), shape)
        if (node := self.folding.fold(record, is_parameter)) == record.id:
            self.count += 1
            self._sink(record)
        return node

    def constant(self, operation: str) -> int:
        """One node stands for every constant made at one place, so that preparing data costs no memory."""
        key = self.stack, operation
        if key not in self._constant_at:
            self._constant_at[key] = node = self.add(Role.CONSTANT, operation, ())
            self.constants[node] = operation
        return self._constant_at[key]

    def assign(self, tensor: torch.Tensor, node: int) -> None:
        if (function := grad_fn(tensor)) is None:
            self._graphless.set(tensor, node)
        else:
            self._marks(function)[tensor.output_nr] = node

    def known(self, tensor: torch.Tensor) -> int | None:
        """Returns None only for a tensor without a graph that was made out of sight."""
        if (function := grad_fn(tensor)) is not None:
            if node := self._marks(function).get(tensor.output_nr):
                return node
            return self.known(tensor) if self.recognise(tensor) else self._adopt_graph(tensor)
        if (leaf := self.leaves.get(tensor)) is not None:
            if tensor.requires_grad == (leaf.frozen is not None):
                self.follow_flag(tensor, leaf)
            return leaf.frozen or leaf.node
        if is_trainable_leaf(tensor) or (isinstance(tensor, torch.nn.Parameter) and is_continuous(tensor)):
            return self.known(tensor) if self.recognise(tensor) else self.add_leaf(tensor, Role.LEAF, "tensor", ())
        return self._graphless.get(tensor)

    def is_constant(self, tensor: torch.Tensor) -> bool:
        node = self._graphless.get(tensor)
        return not tensor.requires_grad and (node is None or node in self.constants)

    def add_leaf(
        self, tensor: torch.Tensor, role: Role, operation: str, inputs: Sequence[Input], facts: Facts = NO_FACTS
    ) -> int:
        is_parameter = isinstance(tensor, torch.nn.Parameter)
        leaf = Leaf(self.add(role, operation, inputs, facts._replace(leaf=True), is_parameter))
        self.identify(tensor, leaf)
        return leaf.frozen or leaf.node

    def identify(self, tensor: torch.Tensor, leaf: Leaf) -> None:
        """Makes the tensor this leaf from now on, even if it is only a view of the storage that holds it."""
        if grad_fn(tensor) is None:
            self.leaves.set(tensor, leaf)
        else:
            self.assign(tensor, leaf.node)
        self.follow_flag(tensor, leaf)

    def forget(self, tensor: torch.Tensor) -> Leaf | None:
        """Drops every reference to the tensor, and returns the leaf that it was."""
        self._gradients.unwatch(tensor)
        self._graphless.pop(tensor)
        return self.leaves.pop(tensor)

    def follow_flag(self, tensor: torch.Tensor, leaf: Leaf, facts: Facts = NO_FACTS) -> None:
        self._gradients.leaves.add(leaf.node)
        if tensor.requires_grad:
            leaf.frozen = None
            if not is_lazy(tensor):
                self._gradients.watch(tensor, leaf.node)
        elif leaf.frozen is None:
            leaf.frozen = self.add(Role.FROZEN, "requires_grad", [Input(leaf.node, 0)], facts, is_parameter=True)

    def _adopt_graph(self, tensor: torch.Tensor) -> int:
        """Autograd's graph shows what no mode sees: TorchScript, other threads, extensions, writes to a view's base."""
        node = self.add(Role.AUTOGRAD, type(tensor.grad_fn).__name__, self._upstream(tensor), HAS_GRAPH)
        self.assign(tensor, node)
        return node

    def _upstream(self, tensor: torch.Tensor) -> list[Input]:
        """The nearest recorded nodes behind a tensor, by autograd's own graph."""
        found: dict[int, None] = {}
        pending: list[tuple[Any, int]] = [(tensor.grad_fn, tensor.output_nr)]
        seen = set()
        while pending:
            function, position = pending.pop()
            if function is None:
                continue
            if hasattr(function, "variable"):
                found[self.known(function.variable) or self.constant("tensor")] = None
            elif node := self._marks(function).get(position):
                found[node] = None
            elif function not in seen:
                seen.add(function)
                pending += function.next_functions
        return [Input(node, 0) for node in found]

    def _marks(self, function: Any) -> dict[int, int]:
        marks: dict[int, int] = function.metadata.setdefault(self._mark, {})
        return marks

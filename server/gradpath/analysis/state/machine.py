"""The parts of the interpreter's state, and the operations through which its handlers reach each other."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from gradpath.analysis.state.branches import Branches
from gradpath.analysis.state.budget import Budget
from gradpath.analysis.state.conditions import Conditions
from gradpath.analysis.state.files import Files
from gradpath.analysis.state.graph_builder import GradModes, GraphBuilder
from gradpath.analysis.state.heap import Heap
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.stack import CallStack, Frame
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.value_builder import ValueBuilder
from gradpath.analysis.state.values import Call, Module, Scope, Symbol, Value
from gradpath_rules.flow.moment import ALWAYS
from gradpath_rules.span import Span

FunctionModel = Callable[["Machine", Call], Value]
ModuleMethodModel = Callable[["Machine", Module, str, Call], Value]
SymbolMethodModel = Callable[["Machine", Symbol, str, Call], Value | None]
"""It returns None to decline."""


class Models(NamedTuple):
    functions: Registry[FunctionModel]
    """They go by dotted name: `torch.autograd.grad`, `builtins.zip`."""
    wiring: Registry[FunctionModel]
    """They go by dotted name too, and come first where there is a world."""
    module_methods: Registry[ModuleMethodModel]
    symbol_methods: Registry[SymbolMethodModel]


@dataclass
class Worklist:
    """What has been run, and what waits for the end of the entry."""

    reached: set[ast.AST] = field(default_factory=set)
    """The definitions that were run, and the first statements of the blocks that were."""
    closures: list[Value] = field(default_factory=list)
    modules: list[Module] = field(default_factory=list)
    loaded: dict[Span, bool] = field(default_factory=dict)
    """Where the modules were built that have been loaded, and whether only in part."""
    postponed: list[Callable[[], object]] = field(default_factory=list)
    """Each records a fact once later uses have shown what a value is."""


class Machine(ABC):
    """`analysis/interpreter.py` supplies the dispatch."""

    def __init__(self, files: Files, budget: Budget, models: Models) -> None:
        self.files = files
        self.world = files.world
        """It is None in the quick tier, which asks nothing of the index."""
        self.budget = budget
        self.models = models
        self.heap = Heap()
        self.conditions = Conditions(self.heap)
        self.stack = CallStack(files.globals)
        self.grad_mode = GradModes(self.heap, self.conditions)
        self.builder = GraphBuilder(self.conditions, self.stack, self.grad_mode)
        self.values = ValueBuilder(self.heap, self.conditions, self.builder, self.grad_mode, budget)
        self.branches = Branches(self.heap, self.conditions, self.builder, self.values, budget)
        self.worklist = Worklist()

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def execute(self, statements: Sequence[ast.stmt]) -> bool:
        """Says whether control reaches the end."""

    @abstractmethod
    def call(self, callee: Value, call: Call) -> Value: ...

    @abstractmethod
    def call_method(self, receiver: Value, name: str, call: Call) -> Value: ...

    @abstractmethod
    def get(self, owner: Value, name: str, site: Syntax) -> Value: ...

    @abstractmethod
    def set(self, owner: Value, name: str, value: Value, site: Syntax) -> None: ...

    def span(self, node: Syntax | ast.arg) -> Span:
        if self.stack.stand_in:
            return self.stack.stand_in
        # `Span.of` takes several times as long.
        place = self.stack.path, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
        return tuple.__new__(Span, place)

    @property
    def in_checked_file(self) -> bool:
        return self.stack.path == self.files.source.path

    def is_exhausted(self) -> bool:
        """Returns whether the budget is spent. The caller then skips code.

        In the quick tier that makes the graph incomplete. In a world, only what the skipped code can reach escapes.
        """
        if (is_spent := self.budget.is_spent()) and not self.world:
            self.builder.give_up_completeness()
        return is_spent

    @contextmanager
    def as_at_start(self, scope: Scope) -> Iterator[None]:
        """The block runs as if before the program, like an import: on every branch, in no loop, and for good."""
        mark, stack = len(self.heap.trail), self.stack
        outer = self.conditions.guard, self.grad_mode.scoped, self.builder.is_dry_run
        loops = stack.rounds, stack.unbounded_loops
        self.conditions.guard, self.grad_mode.scoped, self.builder.is_dry_run = ALWAYS, None, False
        stack.rounds, stack.unbounded_loops = (), 0
        stack.enter(Frame(scope))
        yield
        stack.leave()
        self.conditions.guard, self.grad_mode.scoped, self.builder.is_dry_run = outer
        stack.rounds, stack.unbounded_loops = loops
        del self.heap.trail[mark:]

    @contextmanager
    def checkpoint(self) -> Iterator[None]:
        """The block leaves no trace in the state, not even what it has learnt about values that existed before."""
        parts = [self.files, self.budget, self.conditions, self.grad_mode, self.values, self.worklist]
        with self.heap.transaction():
            for part in (*parts, self.builder, self.builder.graph):
                for value in vars(self.heap.edit(part)).values():
                    if isinstance(value, (dict, list, set)):
                        self.heap.edit(value)
            yield

"""The interpreter's state, and its dispatch. `language` and `library` fill the tables."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gradpath.analysis.core.heap import Arm
from gradpath.analysis.core.paths import Paths
from gradpath.analysis.core.syntax import Syntax
from gradpath.analysis.core.values import (
    TENSORS,
    Call,
    Condition,
    Const,
    Function,
    Kind,
    Module,
    OneOf,
    Scope,
    Symbol,
    Value,
)
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath.source.file import Content
from gradpath_rules.flow.events import Backward, NamedLoss
from gradpath_rules.span import Span

F = TypeVar("F", bound=Callable[..., Any])


class Table(dict[Any, Callable[..., Any]]):
    def on(self, *keys: Any) -> Callable[[F], F]:
        def register(handler: F) -> F:
            self.update(dict.fromkeys(keys, handler))
            return handler

        return register


EXPRESSIONS = Table()
"""By syntax class: `(machine, node) -> Value`."""
STATEMENTS = Table()
"""By syntax class: `(machine, node) -> bool`, whether control goes on."""
CALLS = Table()
"""By the callee's class: `(machine, callee, call) -> Value`."""
METHODS = Table()
"""By the receiver's class: `(machine, receiver, name, call) -> Value`."""
GETTERS = Table()
"""By the owner's class: `(machine, owner, name, site) -> Value`."""
SETTERS = Table()
"""By the owner's class: `(machine, owner, name, value, site) -> None`."""
MODELS = Table()
"""By the dotted name of a builtin or library function: `(machine, call) -> Value`."""

MOST_STARS = 400
_OPERANDS = {"__getitem__": 1, "__setitem__": 2}
_DEEPEST_NESTING = 100
_CANCEL_INTERVAL = 200


class Cancelled(Exception):
    """The caller no longer wants the answer."""


@dataclass(slots=True)
class Basis:
    """All that a result rests on, besides the entry's own text."""

    names: set[str] = field(default_factory=set)
    """Top-level names of the entry's file."""
    files: dict[str, Content | None] = field(default_factory=dict)
    """Their text, and not their trees, which a remembered result would keep alive."""
    imports: dict[tuple[str, int, str], str | None] = field(default_factory=dict)
    uses_environment: bool = False


@dataclass(slots=True)
class Loop:
    mark: int
    round_mark: int = 0
    breaks: list[Arm] = field(default_factory=list)
    continues: list[Arm] = field(default_factory=list)


@dataclass(slots=True)
class Frame:
    scope: Scope
    function: Function | None = None
    receiver: Value | None = None
    mark: int = 0
    open_forks: int = 0
    returns: list[Arm] = field(default_factory=list)
    result: Value | None = None
    """Set by a `return` that is the only way out, and so needs no join."""
    yields: list[Value] | None = None
    on_yield: Callable[[Value], None] | None = None
    """Runs the block of the `with` statement that this function manages."""
    loops: list[Loop] = field(default_factory=list)
    expects_errors: int = 0


class Machine(Paths):
    def __init__(self, source: SourceFile, project: Project, cancelled: Callable[[], bool]) -> None:
        super().__init__()
        self.source = source
        self.project = project
        self.globals = Scope(source, None)
        self.frames = [Frame(self.globals)]
        self.scope = self.globals
        self.path = source.path
        self.step_limit = 0
        self.foreign_steps = 0
        """Those spent in other files, which must leave some for this one."""
        self.parsed: set[SourceFile] = set()
        """The other files whose trees were needed. Each costs foreign steps once."""
        self.searched_stars: set[ast.stmt] = set()
        """The star imports of other files that a name has been looked for in."""
        self.star_limit = MOST_STARS
        self.ran_out = False
        self.is_deep = True
        """Whether submodules are built and other files followed, as they are where something is trained."""
        self.lazy: dict[Any, Any] = {}
        """What was evaluated on demand: imported names, class members, ancestry."""
        self.reached: set[ast.AST] = set()
        """The definitions that were run, and the first statements of the blocks that were."""
        self.runs: Counter[ast.AST] = Counter()
        self.basis = Basis()
        self.vague_loops = 0
        """How many of the loops in progress run an unknown number of times."""
        self.backward_calls = 0
        self.last_backward: tuple[Backward, bool] | None = None
        """With whether it may have given the gradients a graph."""
        self.consumer: tuple[ast.expr, Callable[[Value], None]] | None = None
        """The iterable of the `for` that is being started, and what to do with each value that it yields."""
        self.frozen: list[Symbol] = []
        self.closures: list[Value] = []
        self.modules: list[Module] = []
        self.unread_losses: dict[Value, NamedLoss] = {}
        self.postponed: list[Callable[[], None]] = []
        """Judgements that wait for the end of the entry, when later uses have said what a value is."""
        self._cancelled = cancelled
        self._next_poll = self._nesting = 0

    def span(self, node: Syntax | ast.arg) -> Span:
        # Not `Span.of`, which takes several times as long.
        return tuple.__new__(Span, (self.path, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset))

    @property
    def is_at_home(self) -> bool:
        """Whether the running code is in the file that is being checked."""
        return self.path == self.source.path

    def tree_of(self, source: SourceFile) -> ast.Module:
        """Another file's has no function bodies: ask `body_of` for those."""
        return source.tree if source is self.source else source.outline.tree

    def body_of(self, node: ast.FunctionDef | ast.AsyncFunctionDef, source: SourceFile) -> list[ast.stmt]:
        return node.body if source is self.source else source.outline.body_of(node)

    def is_within(self, function_name: str) -> bool:
        return any(frame.function and frame.function.name == function_name for frame in self.frames)

    def is_exhausted(self) -> bool:
        if self.steps < self.step_limit:
            return False
        self.ran_out = True
        self.graph.complete = False
        return True

    def enter(self, frame: Frame) -> None:
        self.frames.append(frame)
        self.scope, self.path = frame.scope, frame.scope.source.path

    def leave(self) -> None:
        self.frames.pop()
        self.scope = self.frames[-1].scope
        self.path = self.scope.source.path

    def evaluate(self, node: ast.expr) -> Value:
        value: Value = EXPRESSIONS[type(node)](self, node)
        return value

    def execute(self, statements: Sequence[ast.stmt]) -> bool:
        """Whether control reaches the end."""
        own = self.source.path
        for statement in statements:
            self.steps += 1
            if self.path is not own:
                self.foreign_steps += 1
            if self.steps >= self._next_poll:
                self._next_poll = self.steps + _CANCEL_INTERVAL
                if self._cancelled():
                    raise Cancelled
            handler = STATEMENTS.get(type(statement))
            if handler is not None and not handler(self, statement):
                return False
        return True

    def call(self, callee: Value, call: Call) -> Value:
        # Objects that call each other, with no function between them, can do so for ever.
        self._nesting += 1
        handler = CALLS.get(type(callee), CALLS[Value]) if self._nesting < _DEEPEST_NESTING else CALLS[Value]
        value: Value = handler(self, callee, call)
        self._nesting -= 1
        return value

    def call_method(self, receiver: Value, name: str, call: Call) -> Value:
        if _OPERANDS.get(name, len(call.args)) != len(call.args):
            return self.unknown(self.span(call.site), name, [receiver, *call.values])
        handler = METHODS.get(type(receiver))
        if handler is None:
            return self.call(self.get(receiver, name, call.site), call)
        value: Value = handler(self, receiver, name, call)
        return value

    def get(self, owner: Value, name: str, site: Syntax) -> Value:
        return self.present(GETTERS.get(type(owner), GETTERS[Value])(self, owner, name, site))

    def set(self, owner: Value, name: str, value: Value, site: Syntax) -> None:
        if handler := SETTERS.get(type(owner)):
            handler(self, owner, name, value, site)

    def present(self, value: Value) -> Value:
        """A stored value as the present path sees it."""
        if type(value) is not OneOf:
            return value
        return value.options[0][1] if len(value.options) == 1 else self.narrow(value)

    def as_symbol(self, value: Value) -> Symbol | None:
        """A number, a tensor or a choice between them as one symbol, for what does not care which object it is."""
        if type(value) is Symbol:
            return value
        if type(value) is not OneOf:
            return self.plain() if isinstance(value, (Const, Condition)) else None
        options = [each for each in value.options if not (type(each[1]) is Const and each[1].value is None)]
        if not options or not all(isinstance(option, (Symbol, Const, Condition)) for _, option in options):
            return None
        if len(options) == 1:
            return self.as_symbol(options[0][1])
        kinds = {option.kind if type(option) is Symbol else Kind.PLAIN for _, option in options}
        if len(kinds) > 1:
            kinds = {Kind.LIKELY_TENSOR if kinds & TENSORS else Kind.UNKNOWN}
        return Symbol(self.node_of(value if len(options) == len(value.options) else OneOf(tuple(options))), kinds.pop())

"""The user's functions and classes, their scopes, and calls."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from gradpath.analysis.state.syntax import Definition, Syntax
from gradpath.analysis.state.values.plain import Store, Value
from gradpath.source.lexical import bare_code
from gradpath.source.skimming import Readable, lines_of
from gradpath_rules.flow.moment import ALWAYS, Guard

_bare_code = lru_cache(maxsize=256)(bare_code)


class Scope(Store):
    __slots__ = ("is_captured", "is_dead", "outer_names", "parent", "source")

    def __init__(self, source: Readable, parent: Scope | None, born: int = 0) -> None:
        self.fields = {}
        self.born = born
        self.guard = ALWAYS
        self.source = source
        self.parent = parent
        self.outer_names: dict[str, Scope] = {}
        """They are declared `global` or `nonlocal`."""
        self.is_captured = False
        self.is_dead = False


class Imported(Value):
    """A module of the project, or a folder of them. Its names are evaluated when they are asked for."""

    __slots__ = ("level", "name", "origin", "path")

    def __init__(self, path: str, name: str, level: int, origin: str) -> None:
        self.path = path
        self.name = name
        self.level = level
        self.origin = origin
        """The file that imported it under this name."""


class Function(Value):
    __slots__ = ("binding", "defaults", "grad_mode", "is_context", "is_opaque", "name", "node", "owner", "scope")

    def __init__(self, node: Definition, scope: Scope, owner: Class | None = None) -> None:
        self.node = node
        self.name = "<lambda>" if isinstance(node, ast.Lambda) else node.name
        self.scope = scope
        self.owner = owner
        self.binding = "method"
        """The other bindings are `staticmethod`, `classmethod`, `property` and `cached_property`."""
        self.grad_mode: Value | None = None
        self.defaults: dict[ast.expr, Value] = {}
        """Those that are variables of an enclosing function, as they were when it was defined."""
        self.is_opaque = False
        self.is_context = False

    @property
    def text(self) -> str:
        """Its code, without comments and strings."""
        return _bare_code(lines_of(self.node, self.scope.source))


class Class(Store):
    __slots__ = ("node", "scope")

    def __init__(self, node: ast.ClassDef, scope: Scope) -> None:
        super().__init__()
        self.node = node
        self.scope = scope


class Instance(Store):
    __slots__ = ("cls", "memo")

    def __init__(self, born: int, guard: Guard, cls: Class | None) -> None:
        super().__init__(born, guard)
        self.cls = cls
        self.memo: dict[str, Value] = {}
        """The attributes that were read without having been set."""


class Managed(Value):
    """The result of calling a `contextmanager` function, which runs when a `with` statement enters it."""

    __slots__ = ("call", "function")

    def __init__(self, function: Function, call: Call) -> None:
        self.function = function
        self.call = call


class Bound(Value):
    __slots__ = ("function", "receiver")

    def __init__(self, function: Function, receiver: Value) -> None:
        self.function = function
        self.receiver = receiver


class Super(Value):
    __slots__ = ("owner", "receiver")

    def __init__(self, owner: Class, receiver: Value) -> None:
        self.owner = owner
        self.receiver = receiver


class Call(NamedTuple):
    site: Syntax
    args: list[Value]
    keywords: dict[str, Value]
    is_open: bool = False
    """`*args` or `**kwargs` may supply more."""
    is_discarded: bool = False
    unplaced: int = 0
    """How many of the last `args` have no known position."""
    is_implicit: bool = False
    """It is made by a container for its member, and not written anywhere."""

    def argument(self, position: int, name: str = "") -> Value | None:
        return self.args[position] if position < len(self.args) else self.keywords.get(name)

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.keywords.values()] if self.keywords else self.args

    def with_args(self, *args: Value) -> Call:
        unplaced = self.unplaced and min(self.unplaced, len(args))
        fields = self.site, list(args), self.keywords, self.is_open, self.is_discarded, unplaced, self.is_implicit
        return tuple.__new__(Call, fields)  # The constructor takes several times as long.


class Native(Value):
    """A callable that the interpreter implements itself."""

    __slots__ = ("owner", "run")

    def __init__(self, run: Callable[[Call], Value], owner: Value | None = None) -> None:
        self.run = run
        self.owner = owner
        """What whoever gets this bound method can train or clear."""

"""Constants, containers, and choices between values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import Any

from gradpath_rules.flow.moment import ALWAYS, Guard
from gradpath_rules.flow.nodes import Node
from gradpath_rules.span import Span


class Value:
    __slots__ = ()


class Const(Value):
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


class Condition(Value):
    """A bool that is true exactly where a literal holds."""

    __slots__ = ("literal",)

    def __init__(self, literal: int) -> None:
        self.literal = literal


class OneOf(Value):
    """One of several values, each on the paths where its guard holds."""

    __slots__ = ("merged", "options", "tests")

    def __init__(self, options: tuple[tuple[Guard, Value], ...]) -> None:
        self.options = options
        self.merged: Node | None = None
        self.tests: dict[int, tuple[bool | None, ...]] = {}
        """The conditions that were asked of it, with each option's answer."""


class External(Value):
    """A name from a package whose source is not followed: `torch.nn.Linear`."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class Deferred(Value):
    """An import or a definition, which is worked out only if it is used."""

    __slots__ = ("resolve", "value")

    def __init__(self, resolve: Callable[[], Value]) -> None:
        self.resolve = resolve
        self.value: Value | None = None


class Slice(Value):
    __slots__ = ("bounds",)

    def __init__(self, bounds: slice | None) -> None:
        self.bounds = bounds


class Key(Enum):
    """Fields that no Python name can collide with."""

    VERSION = auto()
    ITEMS = auto()
    OPEN = auto()
    """The object may have entries or attributes besides those that are known."""
    GIVEN = auto()
    """What the constructor of a library's base class was given."""
    CONSUMED = auto()
    GRAD_MODE = auto()
    HOOKS = auto()
    PRE_HOOKS = auto()

    __hash__ = object.__hash__


_ITEMS = Key.ITEMS  # Looking up a member of an enum is slow.


class Store(Value):
    """Anything mutable. Change `fields` through the heap, so that branches can be undone."""

    __slots__ = ("born", "fields", "guard")

    def __init__(self, born: int = 0, guard: Guard = ALWAYS) -> None:
        self.fields: dict[Any, Value] = {}
        self.born = born
        self.guard = guard


class Items(Value):
    """The contents of a sequence. When not `exact`, they are samples of an unknown number."""

    __slots__ = ("alike", "exact", "lead", "values")

    def __init__(self, values: tuple[Value, ...], exact: bool, alike: bool = False, lead: int = 0) -> None:
        self.values = values
        self.exact = exact
        self.alike = alike
        """The samples differ only in identity, so one says as much as all."""
        self.lead = len(values) if exact else lead
        """So many of the first values are surely in their places."""

    @property
    def rest(self) -> Items:
        """What may come after those."""
        return Items(self.values[self.lead :], False) if 0 < self.lead < len(self.values) else self


class Seq(Store):
    """A list, tuple, set or iterator."""

    __slots__ = ("is_bounded", "names", "site", "type")

    def __init__(self, born: int, guard: Guard, type: str, items: Items, site: Span | None = None) -> None:
        self.fields = {_ITEMS: items}
        self.born = born
        self.guard = guard
        self.type = type
        self.site = site
        self.is_bounded = False
        """Items leave it as well as join it."""
        self.names: tuple[str, ...] = ()
        """The names of a named tuple's members."""

    @property
    def items(self) -> Items:
        return self.fields[_ITEMS]  # type: ignore[return-value]


class Mapping(Store):
    """A dict. Known keys are fields; pairs with unknown keys are under `Key.ITEMS`."""

    __slots__ = ("factory", "is_settings", "site")

    def __init__(self, born: int, guard: Guard, site: Span | None = None) -> None:
        super().__init__(born, guard)
        self.site = site
        self.factory: Value | None = None
        self.is_settings = False
        """It was read from a command line or a configuration file."""


def is_constant(value: Value | None, constant: object) -> bool:
    return isinstance(value, Const) and value.value is constant


def text_of(value: Value | None) -> str | None:
    return value.value if isinstance(value, Const) and isinstance(value.value, str) else None


def integer_of(value: Value | None) -> int | None:
    return value.value if isinstance(value, Const) and isinstance(value.value, int) else None


def alternatives(value: Value) -> list[Value]:
    return [option for _, option in value.options] if isinstance(value, OneOf) else [value]


def identity(value: Value) -> object:
    """Returns a key that is equal for two values that stand for the same constant, or are the same object."""
    return (type(value.value), value.value) if type(value) is Const else value


def shared_lead(versions: Sequence[Value | None]) -> int:
    """How many first items are the same, and in their places, in every version of a list."""
    rows = [each.values[: each.lead] if type(each) is Items else () for each in versions]
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False)))

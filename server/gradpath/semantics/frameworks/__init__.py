"""What libraries do to gradients. Each file here describes one in a `FRAMEWORK`, which is found by being here."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from functools import cache, lru_cache
from typing import NamedTuple


class Role(Enum):
    MODULE = auto()
    """A base class that is an `nn.Module`."""
    AUTOMATIC_MODULE = auto()
    """A Module whose `training_step` is backpropagated, and whose `configure_optimizers` are stepped."""
    MODEL = auto()
    """It builds one of a library's models, which is pretrained if it says so."""
    OUTPUT = auto()
    """A class that holds a model's results, by name and by position."""
    IDENTITY = auto()
    """It gives back its first argument, or something that acts as it."""
    PREPARE = auto()
    """It gives back all its arguments, ready for use."""
    DIFFERENTIABLE = auto()
    """A pure, differentiable function of its tensors."""
    DATA = auto()
    """It yields batches that have no graph."""
    BACKWARD = auto()
    """It backpropagates its first argument."""
    CLIP = auto()
    READER = auto()
    """It looks at its arguments, and neither changes nor keeps them."""
    NEUTRAL_CONTEXT = auto()
    """A context manager or decorator that leaves the grad mode alone."""
    TRANSFORM = auto()
    """It differentiates the function that it is given, whatever the grad mode outside."""


class Framework(NamedTuple):
    names: Mapping[Role, str] = {}
    """Dotted names, separated by spaces. `*.Name` matches that name in any package, and `package.*` all in one."""
    methods: Mapping[Role, str] = {}
    """Method names, which apply to any object whose class is not followed."""
    loss_methods: str = ""
    """Methods whose result the framework backpropagates."""
    stubs: Mapping[str, str] = {}
    """For each `file.name` in `semantics/stubs`, what it stands for: a top package and a last name, from any depth."""


class _Index(NamedTuple):
    names: dict[str, Role]
    methods: dict[str, Role]
    loss_methods: frozenset[str]
    stubs: dict[str, str]


@cache
def _index() -> _Index:
    known: list[Framework] = [
        importlib.import_module(f"{__name__}.{module.name}").FRAMEWORK for module in pkgutil.iter_modules(__path__)
    ]
    return _Index(
        _roles(one.names for one in known),
        _roles(one.methods for one in known),
        frozenset(name for one in known for name in one.loss_methods.split()),
        {name: stub for one in known for stub, names in one.stubs.items() for name in names.split()},
    )


def _roles(tables: Iterable[Mapping[Role, str]]) -> dict[str, Role]:
    """Several frameworks may have one name, but only in one role."""
    roles: dict[str, Role] = {}
    for role, names in (entry for table in tables for entry in table.items()):
        for name in names.split():
            if roles.setdefault(name, role) is not role:
                raise ValueError(f"`{name}` has two roles")
    return roles


@lru_cache(maxsize=4096)
def role_of(dotted: str) -> Role | None:
    names = _index().names
    package, _, last = dotted.rpartition(".")
    return names.get(dotted) or names.get(f"*.{last}") or names.get(f"{package}.*")


def stub_of(dotted: str) -> list[str] | None:
    """The file and the name of the stub that stands for it."""
    stub = _index().stubs.get(f"{dotted.partition('.')[0]}.{dotted.rpartition('.')[2]}")
    return stub.split(".") if stub else None


def role_of_method(name: str) -> Role | None:
    return _index().methods.get(name)


def is_loss_method(name: str) -> bool:
    return name in _index().loss_methods

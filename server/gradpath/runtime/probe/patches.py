"""Replacing functions and attributes in a way that can be undone."""

from __future__ import annotations

import contextlib
import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable
from types import ClassMethodDescriptorType, ModuleType
from typing import Any

Original = Callable[..., Any]
Around = Callable[..., Any]
"""Takes the original, then the caller's arguments, with `self` or `cls` among them."""

_ABSENT = object()
# The import system reads these directly, and must see the disk as it is.
_LOW_LEVEL = frozenset({"posix", "nt", "_io"})


class Patches(contextlib.ExitStack):
    """Closing it undoes every patch, and whatever else was pushed on it."""

    def __init__(self) -> None:
        super().__init__()
        self._replacements: dict[int, _Replacement] = {}

    def assign(self, owner: object, name: str, value: object) -> None:
        before = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        self.callback(_restore, owner, name, value, before)

    def wrap(self, owner: object, name: str, around: Around) -> None:
        """Wraps an attribute until the patches are undone. A missing one raises `AttributeError`."""
        if isinstance(owner, ModuleType):
            replacement = self._replace(getattr(owner, name), around, f"{owner.__name__}:{name}")
            self._replacements[id(replacement.original)] = replacement
            self.assign(owner, name, replacement)
            return
        stored = inspect.getattr_static(owner, name)
        is_classmethod = isinstance(stored, (classmethod, ClassMethodDescriptorType))
        original = _unbound(stored) if is_classmethod else getattr(owner, name)
        replacement = self._replace(original, around, name)

        @functools.wraps(getattr(owner, name))
        def method(*args: Any, **kwargs: Any) -> Any:
            return replacement.around(original, *args, **kwargs)

        is_static = isinstance(stored, staticmethod) or name == "__new__"
        self.assign(
            owner, name, classmethod(method) if is_classmethod else staticmethod(method) if is_static else method
        )

    def spread(self, *owners: object) -> None:
        """Puts the wrapped functions wherever a loaded module, or one of `owners`, holds its own name for them."""
        modules = [module for name, module in list(sys.modules.items()) if name not in _LOW_LEVEL]
        for owner in (*(module for module in modules if type(module) is ModuleType), *owners):
            for name, value in list(vars(owner).items()):
                if replacement := self._replacements.get(id(value.__func__ if type(value) is staticmethod else value)):
                    self.assign(owner, name, replacement)

    def _replace(self, original: Original, around: Around, address: str) -> _Replacement:
        replacement = _Replacement(original, around, address)
        # The program may keep a reference to the wrapper, or wrap it in turn.
        self.callback(setattr, replacement, "around", _call)
        return replacement


class _Replacement:
    """Unlike a Python function, and like a builtin, it does not turn into a method inside a class."""

    def __init__(self, original: Original, around: Around, address: str) -> None:
        functools.update_wrapper(self, original, updated=())
        self.original, self.around, self._address = original, around, address

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.around(self.original, *args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._address,)


def _call(original: Original, /, *args: Any, **kwargs: Any) -> Any:
    return original(*args, **kwargs)


def _unbound(descriptor: Any) -> Original:
    return lambda kind, /, *args, **kwargs: descriptor.__get__(None, kind)(*args, **kwargs)


def _restore(owner: object, name: str, ours: object, before: object) -> None:
    if vars(owner).get(name) is not ours:
        return
    if before is _ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, before)

"""Adjusting a library once the program has imported it, without importing it ourselves."""

from __future__ import annotations

import contextlib
import gc
import importlib.util
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType

from .patches import Patches

Adjust = Callable[[ModuleType], None]


class ImportWatcher:
    def __init__(self, patches: Patches) -> None:
        self._waiting: dict[str, list[Adjust]] = {}
        self._finding: set[str] = set()
        sys.meta_path.insert(0, self)
        patches.callback(self._remove)

    def after(self, name: str, adjust: Adjust) -> None:
        if module := sys.modules.get(name):
            adjust(module)
        else:
            self._waiting.setdefault(name, []).append(adjust)

    def hasten(self, name: str) -> None:
        """Pauses the garbage collector during the import, in which it would free next to nothing."""
        self._waiting.setdefault(name, [])

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self._waiting or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.remove(name)
        if spec and spec.loader and not isinstance(spec.loader, type):
            execute = spec.loader.exec_module

            def execute_then_adjust(module: ModuleType) -> None:
                adjustments = self._waiting.pop(module.__name__, [])
                with _collector_paused():
                    execute(module)
                for adjust in adjustments:
                    adjust(sys.modules.get(module.__name__, module))

            setattr(spec.loader, "exec_module", execute_then_adjust)  # noqa: B010 - mypy forbids the assignment
        return spec

    def _remove(self) -> None:
        self._waiting.clear()
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(self)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

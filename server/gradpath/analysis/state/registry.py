"""Tables of models: the functions that say what a library's function or method does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

M = TypeVar("M")


class Registry(Generic[M]):
    """A module fills one of its own, and `analysis/models.py` joins them. A name cannot be given twice."""

    def __init__(self, *parts: Registry[M]) -> None:
        self._models: dict[str, M] = {}
        self.get = self._models.get
        for part in parts:
            for name, model in part._models.items():
                self.add(model, name)

    def add(self, model: M, *names: str) -> M:
        for name in names:
            if name in self._models:
                raise ValueError(f"`{name}` has two models")
            self._models[name] = model
        return model

    def on(self, *names: str) -> Callable[[M], M]:
        return lambda model: self.add(model, *names)

    def names(self) -> list[str]:
        return list(self._models)

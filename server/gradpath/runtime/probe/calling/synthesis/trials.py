"""Trying an expression, to see how far it gets."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from ...hosting.failure import summarise
from ...locating.sites import PROBE_FOLDER, TORCH_FOLDER
from ...patches import Original, Patches
from ..projection import tensors_in

_SECONDS = 45
_PLAIN = (type(None), int, float, list, tuple, dict)
_FEW_WEIGHTS, _MANY_WEIGHTS = 80_000_000, 400_000_000


class Trial(NamedTuple):
    expression: str
    value: object = None
    misfit: str | None = None
    reach: tuple[int, ...] = ()
    """Where it failed in each frame, outermost first. The greater, the further it got."""
    has_run: bool = True
    """It returned, though perhaps with values that show that its inputs do not suit it."""
    is_empty: bool = False
    """It returned None, a zero or an empty container, and did not train."""


class _Trains(BaseException):
    """The call has reached its backward, so it fits. It might go on for hours."""


class _TooLarge(Exception):
    pass


class Trials:
    """They share one allowance of time, and refuse to build a model that would take long to run."""

    def __init__(self, evaluate: Callable[..., object]) -> None:
        self._evaluate = evaluate
        self._deadline = time.monotonic() + _SECONDS
        self._most_weights = _FEW_WEIGHTS
        self._weights = 0
        self._has_refused = False

    @property
    def are_over(self) -> bool:
        return time.monotonic() > self._deadline

    @contextlib.contextmanager
    def share(self, part: float) -> Iterator[None]:
        """Inside it, only a part of the remaining time may be used."""
        deadline, now = self._deadline, time.monotonic()
        self._deadline = now + (deadline - now) * part
        try:
            yield
        finally:
            self._deadline = deadline

    def allow_larger(self) -> bool:
        """Returns whether that is worth another search."""
        is_worth = self._has_refused and self._most_weights < _MANY_WEIGHTS
        if is_worth:
            self._most_weights = _MANY_WEIGHTS
        return is_worth

    def attempt(self, name: str, callee: Callable[..., object], arguments: str) -> Trial:
        expression = f"{name}({arguments})"
        self._weights = 0
        with Patches() as patches:
            patches.callback(torch.nn.modules.module.register_module_parameter_registration_hook(self._count).remove)
            patches.wrap(torch.autograd, "backward", _end)
            patches.enter_context(torch.enable_grad())
            patches.enter_context(_silence())
            warned = patches.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always")
            try:
                value = self._evaluate(f"__callee__({arguments})", __callee__=functools.partial(_enter, callee))
            except _Trains:
                value = ...
            except (Exception, SystemExit) as error:
                return Trial(expression, None, summarise(error), _reach(error), has_run=False)
        if any("broadcasting" in str(each.message) for each in warned):
            return Trial(expression, value, "a loss broadcasts", (1 << 30,))
        if any(each.is_floating_point() and _has_nan(each) for each in tensors_in(value)):
            return Trial(expression, value, "the result is not a number", (1 << 30,))
        return Trial(expression, value, is_empty=isinstance(value, _PLAIN) and not value)

    def _count(self, module: object, name: str, parameter: torch.Tensor | None) -> None:
        if parameter is not None and not torch.nn.parameter.is_lazy(parameter):
            self._weights += parameter.numel()
        if self._weights > self._most_weights:
            self._has_refused = True
            raise _TooLarge(f"the model would have over {self._most_weights:,} weights")


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """By descriptor, for native code prints a stack for each call that it rejects."""
    kept = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with open(os.devnull, "wb") as nowhere:
        for descriptor in kept:
            os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        for descriptor, copy in kept.items():
            os.dup2(copy, descriptor)
            os.close(copy)


def _enter(callee: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """Its frame tells a failure of the call from one of its arguments."""
    return callee(*args, **kwargs)


def _end(original: Original, /, *args: Any, **kwargs: Any) -> None:
    raise _Trains


def _has_nan(tensor: torch.Tensor) -> bool:
    try:
        return bool(tensor.isnan().any())
    except RuntimeError:  # Not every layout and device has values to read.
        return False


def _reach(error: BaseException) -> tuple[int, ...]:
    frames = itertools.dropwhile(
        lambda each: each[0].f_code is not _enter.__code__, traceback.walk_tb(error.__traceback__)
    )
    hidden = (PROBE_FOLDER, TORCH_FOLDER, "<")
    return tuple(line for frame, line in frames if not frame.f_code.co_filename.startswith(hidden))

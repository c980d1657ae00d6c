"""Choosing a device, and making code that names none run there."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import torch

from ..notes import Notes
from ..patches import Original, Patches
from .order import Order
from .stand_in import StandIn


class NoSuchDevice(Exception):
    pass


def place(order: Order, is_first: bool, notes: Notes, patches: Patches) -> str:
    """Returns the device. A child is left to place its own tensors: it is a rank that names its device, or a worker."""
    available = available_devices()
    device = choose(order.device, available) if is_first or order.device in available else available[0]
    if device == "cpu":
        torch.cuda.is_available()  # This settles the answer, before the program can show CUDA its devices again.
    elif device.startswith("cuda") and device != "cuda:0":
        torch.cuda.set_device(device)
    if order.force_device and is_first and device != "cpu":
        with notes.feature(f"code that names no device is not moved to {device}"):
            _DefaultDevice(device).install(patches, yields=not (order.qualname or order.call))
    StandIn(device, notes).install(patches)
    return device


def available_devices() -> list[str]:
    """The best comes first. Unlike `is_available`, counting does not start CUDA, which forked children may need."""
    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [*cuda, *(["mps"] if _has_mps() else []), "cpu"]


def choose(wanted: str, available: list[str]) -> str:
    if wanted == "auto":
        return available[0]
    device = "cuda:0" if wanted == "cuda" else wanted
    if device not in available:
        raise NoSuchDevice(f"there is no device {wanted} here: torch {torch.__version__} has {', '.join(available)}")
    return device


def _has_mps() -> bool:
    return hasattr(torch.backends, "mps") and torch.backends.mps.is_available()


class _DefaultDevice:
    def __init__(self, device: str) -> None:
        self._device = device
        self._current_mode: Callable[[], Any] = torch.overrides._get_current_function_mode

    def install(self, patches: Patches, yields: bool) -> None:
        """With `yields`, a program that moves a model takes over: it expects its batches to start on the CPU."""
        torch.set_default_device(self._device)
        self._mode = self._current_mode()
        patches.wrap(torch, "from_numpy", lambda original, array: original(array).to(self._device))
        if yields:
            patches.wrap(torch.nn.Module, "to", self._convert)
            patches.wrap(torch.nn.Module, "cuda", self._move)
        if hasattr(os, "register_at_fork"):  # A forked DataLoader worker cannot use the GPU.
            os.register_at_fork(after_in_child=self._release)

    def _release(self) -> None:
        """Older versions of `set_default_device` would pop another mode than their own."""
        self._device = "cpu"
        self._mode.device = torch.device("cpu")

    def _move(self, original: Original, /, *args: Any, **kwargs: Any) -> Any:
        self._release()
        return original(*args, **kwargs)

    def _convert(self, original: Original, /, *args: Any, **kwargs: Any) -> Any:
        if any(isinstance(each, (str, int, torch.device)) for each in (*args[1:2], kwargs.get("device"))):
            self._release()
        return original(*args, **kwargs)

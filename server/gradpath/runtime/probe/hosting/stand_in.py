"""Making code that names an absent device run on the one that there is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ..notes import Notes
from ..patches import Original, Patches
from ..tracing.modes import ProbeMode

_ACCELERATORS = ("cuda", "mps")
_RANDOM_FACTORIES = ("randperm", "randint")
_MOVES = frozenset({"cuda", "to", "type", "pin_memory"})
_LEGACY_TYPES = ("Float", "Double", "Half", "Long", "Int", "Short", "Byte", "Char", "Bool")


class StandIn(ProbeMode):
    def __init__(self, device: str, notes: Notes) -> None:
        self._device = device
        self._notes = notes
        self._absent = tuple(kind for kind in _ACCELERATORS if not device.startswith(kind))

    def install(self, patches: Patches) -> None:
        feature = self._notes.feature
        with feature("code that names an absent device is not moved"):
            patches.enter_context(self)
            if "mps" in self._absent and torch.backends.mps.is_available():  # CUDA is hidden by the environment.
                for owner in (torch.backends.mps, torch.mps):
                    patches.assign(owner, "is_available", lambda: False)
            if "cuda" in self._absent:
                self._stand_in_for_cuda(patches)
        with feature("code that names an absent device is not moved during backward"):
            if "cuda" in self._absent:
                variable = torch.autograd.Variable
                patches.assign(variable, "_execution_engine", _Engine(variable._execution_engine, self))

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        kwargs = self._options(name, kwargs) if kwargs else {}
        if name not in _MOVES:
            return func(*args, **kwargs)
        if name == "to":
            if len(args) > 1 and self._is_absent(args[1]):
                args = (args[0], self._instead(args[1]), *args[2:])
        elif "cuda" in self._absent:
            if name == "cuda":
                return args[0].to(self._instead("cuda"))
            if name == "pin_memory":
                return args[0]
            if len(args) > 1 and isinstance(args[1], str) and ".cuda." in args[1]:
                self._instead("cuda")
                args = (args[0], args[1].replace(".cuda.", "."), *args[2:])
        return func(*args, **kwargs)

    def _options(self, name: str, kwargs: dict[str, Any]) -> dict[str, Any]:
        if self._is_absent(kwargs.get("device")):
            kwargs = {**kwargs, "device": self._instead(kwargs["device"])}
        if name in _RANDOM_FACTORIES and kwargs.get("generator") and kwargs.get("device") is None:
            kwargs = {**kwargs, "device": kwargs["generator"].device}  # A shuffling DataLoader's is on the CPU.
        if kwargs.get("pin_memory") and "cuda" in self._absent:
            kwargs = {**kwargs, "pin_memory": False}
        return kwargs

    def _is_absent(self, device: object) -> bool:
        if type(device) is int:
            return "cuda" in self._absent
        return isinstance(device, (str, torch.device)) and str(device).startswith(self._absent)

    def _instead(self, device: object) -> str:
        kind = "mps" if str(device).startswith("mps") else "cuda"
        self._notes.say(f"The code asks for {kind}, and ran on {self._device} instead.")
        return self._device

    def _stand_in_for_cuda(self, patches: Patches) -> None:
        def skip(original: object, *args: object, **kwargs: object) -> None:
            self._instead("cuda")

        def load(original: Original, f: object, map_location: object = None, *args: Any, **kwargs: Any) -> Any:
            moved = map_location is None or self._is_absent(map_location)
            return original(f, self._device if moved else map_location, *args, **kwargs)

        patches.wrap(torch.cuda, "set_device", skip)
        patches.wrap(torch.cuda, "synchronize", skip)
        patches.wrap(torch, "load", load)
        for name in (f"{kind}Tensor" for kind in _LEGACY_TYPES):
            if hasattr(torch, name):
                patches.assign(torch.cuda, name, getattr(torch, name))


class _Engine:
    """A mode is off inside the call that it handles, so it is entered again for hooks and recomputation."""

    def __init__(self, engine: Any, mode: StandIn) -> None:
        self._engine, self._mode = engine, mode

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def run_backward(self, *args: Any, **kwargs: Any) -> Any:
        with self._mode:
            return self._engine.run_backward(*args, **kwargs)

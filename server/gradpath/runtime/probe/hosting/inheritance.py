"""Making each Python process that the program starts a part of the run, through a `sitecustomize` on its path."""

from __future__ import annotations

import os
import subprocess
from typing import Any

from ..patches import Original, Patches
from .order import VARIABLE, Order

_STARTUP = os.path.join(os.path.dirname(os.path.dirname(__file__)), "startup")


def pass_on(order: Order, patches: Patches) -> None:
    """The program may set `PYTHONPATH` itself, or give a child an environment of its own."""

    def putenv(original: Original, name: Any, value: Any) -> None:
        original(name, _with_startup(os.fsdecode(value)) if os.fsdecode(name) == "PYTHONPATH" else value)

    def unsetenv(original: Original, name: Any) -> None:
        if os.fsdecode(name) == "PYTHONPATH":
            os.putenv(name, "")
        elif os.fsdecode(name) != VARIABLE:
            original(name)

    def completed(environment: Any) -> dict[str, str]:
        given = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
        return given | {VARIABLE: order.path, "PYTHONPATH": _with_startup(given.get("PYTHONPATH", ""))}

    def start(original: Original, /, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("env") is not None:
            kwargs["env"] = completed(kwargs["env"])
        original(*args, **kwargs)

    def execve(original: Original, path: Any, argv: Any, env: Any, **kwargs: Any) -> Any:
        return original(path, argv, env if env is None else completed(env), **kwargs)

    patches.wrap(os, "putenv", putenv)
    patches.wrap(os, "unsetenv", unsetenv)
    patches.wrap(subprocess.Popen, "__init__", start)
    for name in filter(vars(os).__contains__, ("execve", "posix_spawn", "posix_spawnp")):
        patches.wrap(os, name, execve)
    os.putenv(VARIABLE, order.path)
    os.putenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))


def _with_startup(search_path: str) -> str:
    others = [folder for folder in search_path.split(os.pathsep) if folder != _STARTUP] if search_path else []
    return os.pathsep.join([_STARTUP, *others])

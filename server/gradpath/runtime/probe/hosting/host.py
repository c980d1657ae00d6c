"""One process of a run, as far as that needs no torch: its files are guarded, and its children are followed."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from ..files.guard import guard_files
from ..files.scratch import Scratch
from ..imports import ImportWatcher
from ..patches import Original, Patches
from ..records import Ended, Record, Refused, Status
from .channel import Channel
from .inheritance import pass_on
from .order import Order
from .sources import serve_sources

_STACK_BYTES = 120 << 20  # What Linux leaves free below any main thread.
_LONGEST_WAIT = 120
_SLOW_IMPORTS = ("torch", "torch._dynamo")


class Host:
    def __init__(self, order: Order) -> None:
        self.order = order
        self.channel = Channel(order.records)
        self.patches = Patches()
        self.imports = ImportWatcher(self.patches)
        self.stop: Callable[[str], NoReturn] = self._stop
        self.on_exit: Callable[[BaseException | None], None] = lambda error: None
        _deepen_stack()
        atexit.register(lambda: self._exit(getattr(sys, "last_value", None)))
        self.imports.after("multiprocessing.process", self._cover_processes)
        for name in _SLOW_IMPORTS:
            self.imports.hasten(name)
        pass_on(order, self.patches)
        self.downloads = guard_files(Scratch(order.folder), order.directory, self._halt, self.patches, self.imports)
        self.accept(order)

    def accept(self, order: Order) -> None:
        """The order has the same folder and directory as any before it, so the guard holds."""
        self.order = order
        if not order.is_blank:
            serve_sources(order.sources, self.patches)

    def refuse(self, reason: str) -> NoReturn:
        self.close(Refused(reason))

    def close(self, last: Record) -> NoReturn:
        """Holds the program on the spot, until the launcher ends it.

        An exception could be caught, and a `finally` could save a checkpoint. An exit would break the other ranks.
        """
        try:
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
            self.channel.send(last)
            self.channel.flush()
            time.sleep(_LONGEST_WAIT)
        finally:
            os._exit(0)

    def _cover_processes(self, module: ModuleType) -> None:
        """`multiprocessing` catches what its process raises, and may exit without `atexit`."""

        def bootstrap(original: Original, process: Any, *args: Any, **kwargs: Any) -> Any:
            process.run = functools.partial(self._run_and_report, process.run)
            return original(process, *args, **kwargs)

        self.patches.wrap(module.BaseProcess, "_bootstrap", bootstrap)

    def _run_and_report(self, run: Callable[[], None]) -> None:
        try:
            run()
        except BaseException as error:
            self._exit(error)
            raise
        self._exit(None)

    def _exit(self, error: BaseException | None) -> None:
        self.downloads.publish()
        self.on_exit(error)

    def _halt(self, reason: str) -> NoReturn:
        self.stop(reason.replace(os.path.realpath(self.order.directory) + os.sep, ""))

    def _stop(self, reason: str) -> NoReturn:
        self.close(Ended(Status.STOPPED, 0.0, reason))


def _deepen_stack() -> None:
    """torch frees a graph recursively once Python has looked at its nodes, and a long recurrence would overflow."""
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
        if 0 <= soft < _STACK_BYTES:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_STACK, (_STACK_BYTES, hard))

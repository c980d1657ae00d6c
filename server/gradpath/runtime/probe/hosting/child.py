"""A Python process that the program started. It is guarded at once, and watched from when it imports torch."""

from __future__ import annotations

import sys
import warnings
from types import ModuleType

from .host import Host
from .order import Order


def start(order_path: str) -> None:
    host = Host(Order.load(order_path))
    # The run ends the program on the spot, which leaves this helper of `multiprocessing` something to complain of.
    if "resource_tracker" in " ".join(sys.orig_argv):
        warnings.simplefilter("ignore")

    def watch(torch: ModuleType) -> None:
        from .session import Session

        Session(host, is_first=False)

    host.imports.after("torch", watch)

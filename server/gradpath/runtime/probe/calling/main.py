"""The first process of a run, from its order to its last record."""

from __future__ import annotations

import sys
from typing import NoReturn

from ..hosting.host import Host
from ..hosting.order import Order
from ..hosting.standby import await_order

_OLDEST_TORCH = "2.1"


def start(order_path: str) -> NoReturn:
    host = Host(Order.load(order_path))
    try:
        import torch
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            host.refuse(f"torch is not installed in {sys.executable}: install it, or choose another interpreter")
        host.refuse(f"torch cannot be imported in {sys.executable}: {error}")
    if torch.__version__ < _OLDEST_TORCH:
        host.refuse(f"running needs torch {_OLDEST_TORCH} or newer, and {sys.executable} has {torch.__version__}")
    from .target import run_target

    if host.order.is_blank:
        host.accept(await_order(host.order))
    run_target(host)

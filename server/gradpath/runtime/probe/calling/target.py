"""Running what was ordered: a file, a function in one, or a module."""

from __future__ import annotations

import contextlib
import importlib.util
import multiprocessing
import os
import runpy
import sys
from importlib.machinery import PathFinder
from typing import NoReturn

from ..hosting import failure
from ..hosting.host import Host
from ..hosting.session import Session
from .command_line import wanted_arguments
from .entry import Entry
from .program import Program
from .projection import project


def run_target(host: Host) -> NoReturn:
    order, process = host.order, os.getpid()
    session = Session(host, is_first=True, main_file=_find_module(host, order.module) if order.module else None)
    try:
        if order.module:
            sys.argv = [order.module, *order.arguments]
            runpy.run_module(order.module, run_name="__main__", alter_sys=True)
        elif order.qualname or order.call:
            Entry(session, Program(order), order.qualname).run(order.call)
        else:
            Program(order).execute(as_main=True)
            project(None, session.probe)
    except BaseException as error:
        if os.getpid() != process:  # The program has forked, and this copy of it exits as it would have.
            raise
        may_ask = order.can_ask and not (order.qualname or session.probe.training.tally.backwards)
        if may_ask and (wanted := wanted_arguments(error, order.arguments)):
            session.ask(wanted.line, wanted.reason)
        if failure.is_failure(error):
            session.fail(error)
    if os.getpid() != process:
        sys.exit()
    _await_children()
    session.finish()


def _await_children() -> None:
    """Python waits for them as it exits."""
    for child in multiprocessing.active_children():
        if not child.daemon:
            child.join()


def _find_module(host: Host, module: str) -> str:
    """The file that `python -m` would run. Its packages are not imported yet, for they must be watched."""
    sys.path.insert(0, os.getcwd())
    sys.path += [folder for folder in host.order.roots if folder not in sys.path]
    name, *rest = module.split(".")
    spec = None
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name)
    for part in rest:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    if spec is None:
        host.refuse(f"there is no module `{module}` in {sys.executable} or in this folder")
    if spec.submodule_search_locations is not None:
        spec = PathFinder.find_spec("__main__", list(spec.submodule_search_locations))
        if spec is None:
            host.refuse(f"`{module}` is a package with no `__main__.py`: name a module in it")
    return spec.origin or module

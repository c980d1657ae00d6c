"""The parts of the file guard, put together."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from ..imports import ImportWatcher
from ..patches import Patches
from .backstop import Backstop
from .caches import Caches
from .downloads import Downloads
from .interpreter import InterpreterCalls
from .native import redirect_native_code
from .overlay import Overlay
from .redirection import Redirection
from .scratch import Scratch
from .sqlite import Databases
from .standard import StandardCalls
from .view import View


def guard_files(
    scratch: Scratch, project: str, halt: Callable[[str], NoReturn], patches: Patches, imports: ImportWatcher
) -> Downloads:
    """Guards this process until `patches` is closed. `halt` ends the run, for the reason that it is given."""
    redirection = Redirection(Overlay(View(scratch), Caches(project), halt), patches)
    backstop = Backstop(redirection, halt)
    downloads = Downloads(redirection)
    InterpreterCalls(redirection).install()
    downloads.install(imports)
    StandardCalls(redirection).install()
    redirect_native_code(redirection, imports)
    imports.after("sqlite3", Databases(redirection, backstop).cover)
    backstop.install()
    return downloads

"""gradpath shows why a PyTorch model does not learn."""

from __future__ import annotations

TYPE_CHECKING = False  # Importing `typing` would slow the start of every command.
if TYPE_CHECKING:
    from gradpath.api import Run, load_ipython_extension, trace, watch

__version__ = "0.2.0"
__all__ = ["Run", "load_ipython_extension", "trace", "watch"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'gradpath' has no attribute {name!r}")
    from gradpath import api

    return getattr(api, name)

"""The Python interface: watching training in the caller's own process."""

from gradpath.api.magic import load_ipython_extension
from gradpath.api.run import Run
from gradpath.api.watching import trace, watch

__all__ = ["Run", "load_ipython_extension", "trace", "watch"]

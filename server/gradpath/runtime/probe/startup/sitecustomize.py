"""Python imports this as each child of the program starts, whatever its version. It makes the child part of the run."""

import os
import runpy
import sys


def _start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    order = os.environ.get("_GRADPATH_ORDER")
    if order and sys.version_info >= (3, 10) and os.path.exists(order):
        loader = runpy.run_path(os.path.join(os.path.dirname(folder), "__main__.py"))
        loader["load"]("hosting.child").start(order)
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # This one hides the environment's own.
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_start()

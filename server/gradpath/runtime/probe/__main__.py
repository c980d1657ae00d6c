"""`python __main__.py ORDER.json`: loads this folder as a package of its own, apart from the rest of gradpath."""

import importlib
import os
import sys
from types import ModuleType

_PACKAGE = "_gradpath_probe"
_FOLDER = os.path.dirname(os.path.abspath(__file__))


def load(module: str) -> ModuleType:
    package = ModuleType(_PACKAGE)
    package.__path__ = [_FOLDER]
    sys.modules[_PACKAGE] = package
    return importlib.import_module(f"{_PACKAGE}.{module}")


if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036 - this is the user's Python, not ours
        sys.exit("running needs Python 3.10 or newer, and this is " + sys.version.split()[0])
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(_FOLDER)]
    load("calling.main").start(sys.argv[1])

"""The folder in which gradpath keeps what it can make again."""

from __future__ import annotations

import os
import sys


def cache_folder() -> str:
    if chosen := os.environ.get("GRADPATH_CACHE_DIR"):
        return os.path.abspath(chosen)
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
    elif sys.platform == "darwin":
        base = os.path.expanduser("~/Library/Caches")
    else:
        base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(base, "gradpath")

"""The folders in which packages keep what they have fetched or compiled. New files there are really written."""

from __future__ import annotations

import os
import re
import sys
from pathlib import PurePath

from .scratch import is_within

_VARIABLE = re.compile(r"(^|_)CACHE(_DIR|_HOME|_PATH)?$|^(HF|TORCH|KERAS)_HOME$|^(TORCH_EXTENSIONS_DIR|NLTK_DATA)$")
_FOLDER = re.compile(r"\.cache|(site|dist)-packages|torchinductor_.*|\.locks|(models|datasets|spaces)--.+")
_IN_HOME = re.compile(r"\..+|Library|AppData|nltk_data|scikit_learn_data|tensorflow_datasets")


class Caches:
    def __init__(self, project: str) -> None:
        self._project = os.path.realpath(project)
        self._fixed = ["/dev/shm", os.path.realpath(os.path.dirname(os.__file__))]
        self.chosen: list[str] = []
        """The folders that the program has told a library to download to."""

    def contain(self, path: str) -> bool:
        if any(is_within(path, root) for root in self.chosen):
            return True
        home = os.path.realpath(os.path.expanduser("~"))
        by_name = [
            str(folder)
            for folder in (PurePath(path), *PurePath(path).parents)
            if _FOLDER.fullmatch(folder.name) or (str(folder.parent) == home and _IN_HOME.fullmatch(folder.name))
        ]
        roots = [root for root in (*self._fixed, *_configured(), *by_name) if is_within(path, root)]
        # A project that lies inside a cache is still the user's.
        in_project = is_within(path, self._project)
        return any(not (in_project and is_within(self._project, root)) for root in roots)


def _configured() -> list[str]:
    """The variables are read each time, because scripts set them as they start."""
    values = [value for name, value in os.environ.items() if _VARIABLE.search(name)] + [sys.pycache_prefix or ""]
    return [os.path.realpath(os.path.expanduser(value)) for value in values if value and not value.isdigit()]

"""What the launcher asks of a run. It is a file, so that every process of the run can read it."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from typing import Literal

Steps = int | Literal["auto", "all"]
"""`auto` is a few steps, or more while they are cheap. It and `all` end at the first gradient that is not finite."""

VARIABLE = "_GRADPATH_ORDER"
"""It holds the order's path, in the environment of the program's children."""


@dataclass(frozen=True)
class Order:
    file: str
    """It is empty if there is a `module`."""
    module: str | None
    qualname: str | None
    call: str | None
    arguments: list[str]
    sources: dict[str, str]
    """Text that stands in for files on disk. It always holds `file`."""
    roots: list[str]
    directory: str
    device: str
    force_device: bool
    """The device becomes torch's default, so that code which names none runs there too."""
    steps: Steps
    folder: str
    """The run's scratch folder."""

    @property
    def path(self) -> str:
        return os.path.join(self.folder, "order.json")

    @property
    def records(self) -> str:
        """The folder in which each process has a file."""
        return os.path.join(self.folder, "records")

    def save(self) -> None:
        os.makedirs(self.records)
        with open(self.path, "w", encoding="utf-8") as file:
            json.dump(asdict(self), file)

    @classmethod
    def load(cls, path: str) -> Order:
        with open(path, encoding="utf-8") as file:
            return cls(**json.load(file))

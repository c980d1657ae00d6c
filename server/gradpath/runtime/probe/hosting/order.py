"""What the launcher asks of a run. It is a file, so that every process of the run can read it."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

Steps = int | Literal["auto", "all"]
"""`auto` is a few steps, or more while they are cheap. It and `all` end at the first gradient that is not finite."""

VARIABLE = "_GRADPATH_ORDER"
"""It holds the order's path, in the environment of the program's children."""


class Usage(NamedTuple):
    """The arguments that real code passes, as expressions by position or name."""

    first: dict[str, str]
    """Those of a function, or of a class's constructor."""
    second: dict[str, str]
    """Those of the method that is then called."""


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
    usages: list[Usage]
    can_ask: bool
    """Somebody is there to correct the arguments, so wrong ones are a question and not a failure."""

    @classmethod
    def blank(cls, directory: str) -> Order:
        """The order of a process that is to wait for its real one."""
        return cls("", None, None, None, [], {}, [], directory, "cpu", False, 0, "", [], False)

    @property
    def is_blank(self) -> bool:
        return not (self.file or self.module)

    @property
    def release(self) -> str:
        """A file appears here once a real order has replaced a blank one."""
        return os.path.join(self.folder, "release")

    @property
    def path(self) -> str:
        return os.path.join(self.folder, "order.json")

    @property
    def records(self) -> str:
        """The folder in which each process has a file."""
        return os.path.join(self.folder, "records")

    def save(self) -> None:
        os.makedirs(self.records, exist_ok=True)
        with open(draft := f"{self.path}.new", "w", encoding="utf-8") as file:
            json.dump(asdict(self), file)
        os.replace(draft, self.path)  # A process that is starting may be reading the blank one.

    @classmethod
    def load(cls, path: str) -> Order:
        with open(path, encoding="utf-8") as file:
            fields = json.load(file)
        return cls(**fields | {"usages": [Usage(*each) for each in fields["usages"]]})

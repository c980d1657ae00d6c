import io
import json
import sys
from typing import NamedTuple

import pytest

from gradpath.cli import main
from support.programs import write


class Run(NamedTuple):
    status: int
    out: str
    err: str


class CommandLine:
    """Runs gradpath in this process, in an empty folder."""

    def __init__(self, folder, monkeypatch, capture):
        self.folder, self._monkeypatch, self._capture = folder, monkeypatch, capture

    def __call__(self, *arguments, stdin=b""):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = main(arguments)
        except SystemExit as refusal:
            status = refusal.code
        return Run(status, *(stream.decode() for stream in self._capture.readouterr()))

    def write(self, files):
        write(self.folder, files)

    def read(self, name):
        return (self.folder / name).read_bytes().decode()

    def found(self, *arguments):
        return json.loads(self("check", "--output-format", "json", *arguments).out)

    def codes(self, *arguments):
        return [each["code"] for each in self.found(*arguments)]


@pytest.fixture
def gradpath(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRADPATH_CACHE_DIR", f"{tmp_path}.cache")
    for name in ("FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return CommandLine(tmp_path, monkeypatch, capsysbinary)

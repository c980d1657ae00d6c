"""A real server in a subprocess, and someone typing at it."""

import ast
import queue
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from tests.support.lsp_client import Client, span

_STATEMENT = "x = torch.tanh(x) * 2"
"""Half of its prefixes are syntax errors, as in any typing."""
_PAUSE_SECONDS = 1


class Editor:
    def __init__(self, workspace: Path, mode: str) -> None:
        capabilities, options = {"window": {"workDoneProgress": True}}, {"settings": {"diagnosticMode": mode}}
        self.client = Client(workspace).initialize(capabilities, initializationOptions=options)

    def open(self, path: Path) -> str:
        uri: str = self.client.open(path.as_uri(), path.read_text(encoding="utf-8"))
        self._await_diagnostics(uri)
        return uri

    def rest(self) -> None:
        """A pause in typing, in which the whole tier gets to work."""
        time.sleep(_PAUSE_SECONDS)

    def typing(self, uri: str, line: int, column: int) -> Iterator[None]:
        """One edit a step, until its diagnostics come: a new line, a statement key by key, and the removal of both."""
        edits = [(span(line, column), "\n" + " " * column)]
        edits += [(span(line, column + offset), key) for offset, key in enumerate(_STATEMENT)]
        for where, text in [*edits, (span(line, 0, line + 1, 0), "")]:
            # Not the client's own `change`, whose work on its copy of the text would be timed as the server's.
            self.client.versions[uri] += 1
            document = {"uri": uri, "version": self.client.versions[uri]}
            changes = [{"range": where, "text": text}]
            self.client.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})
            self._await_diagnostics(uri)
            yield

    def cpu_seconds(self) -> float | None:
        """Of all the server's threads. Only Linux tells it finely enough."""
        clocks = list(Path(f"/proc/{self.client.process.pid}/task").glob("*/schedstat"))
        with suppress(OSError):
            return sum(int(clock.read_text().split()[0]) for clock in clocks) / 1e9 or None
        return None

    def await_sweep(self) -> float:
        """Waits until the whole workspace has been checked. Returns the most megabytes that the server held."""
        peak = self.megabytes()

        def has_ended(message: dict[str, Any]) -> bool:
            nonlocal peak
            peak = max(peak, self.megabytes())
            self.client.history.clear()
            return message.get("method") == "$/progress" and message["params"]["value"]["kind"] == "end"

        while True:
            with suppress(queue.Empty):  # A framework's trainer can take longer than the client waits.
                self.client.until(has_ended)
                return peak

    def megabytes(self) -> float:
        return psutil.Process(self.client.process.pid).memory_info().rss / 2**20

    def _await_diagnostics(self, uri: str) -> None:
        assert "GP002" not in self.client.codes(uri), self.client.published(uri)
        self.client.history.clear()


@contextmanager
def editor_in(workspace: Path, mode: str = "openFilesOnly") -> Iterator[Editor]:
    editor = Editor(workspace, mode)
    try:
        yield editor
    finally:
        editor.client.stop()


def places_to_type(path: Path) -> list[tuple[int, int]]:
    """Where the last statement of each `forward` starts, or of each function in a file that has none."""
    functions = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.FunctionDef)]
    forwards = [each for each in functions if each.name == "forward"]
    return sorted((each.body[-1].lineno - 1, each.body[-1].col_offset) for each in forwards or functions)

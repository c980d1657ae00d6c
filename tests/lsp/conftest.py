from contextlib import contextmanager
from pathlib import Path

import pytest

from support.lsp_client import Client


@pytest.fixture
def start(tmp_path):
    """Starts servers in an empty workspace. None may log a traceback, unless the test provokes one."""
    clients = []

    def start(*command, provoked=False):
        clients.append((Client(tmp_path, *command), provoked))
        return clients[-1][0]

    yield start
    for client, _ in clients:
        client.stop()
    assert not [client.log for client, provoked in clients if "Traceback" in client.log and not provoked]


@pytest.fixture
def editor(start):
    """A client that declares no capability, and answers every request with null."""
    return start().initialize()


class Stage:
    """The controls of `staged_server.py`."""

    def __init__(self, start, root):
        self._start, self._root = start, root

    def editor(self, capabilities=None, **settings):
        client = self._start([str(Path(__file__).with_name("staged_server.py"))])
        return client.initialize(capabilities, initializationOptions={"settings": settings})

    @contextmanager
    def held(self, folder="."):
        """For a while, no whole check of the folder's files ends."""
        (hold := self._root / folder / "hold").touch()
        yield
        hold.unlink()

    def checked(self):
        """The names of the files that had a whole check since the last call."""
        log = Path(f"{self._root}.checked")
        names = set(log.read_text().split())
        log.write_text("")
        return names


@pytest.fixture
def stage(start, tmp_path):
    return Stage(start, tmp_path)

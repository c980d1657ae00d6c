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

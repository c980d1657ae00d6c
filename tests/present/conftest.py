import pytest

from support.command_line import gradpath as gradpath


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GRADPATH_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))

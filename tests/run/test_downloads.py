"""What a run fetches is really kept, and nothing else is."""

import functools
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from support.running import needs, run_program, snapshot, write

FETCH_ONCE = """
    import os, shutil, sys, urllib.request
    os.makedirs("logs")
    torch.save(0, "logs/before.pt")
    if not os.path.exists("data"):
        os.makedirs("data")
        with open("data/set.zip", "wb") as file:
            {fetch}
        shutil.unpack_archive("data/set.zip", "data")
        os.remove("data/set.zip")
        {then}
    print(open("data/set/rows.csv").read())
    torch.save(1, "logs/after.pt")
    torch.ones(1, requires_grad=True).backward()
    torch.save(2, "data/model.pt")
"""
BY_URLLIB = "shutil.copyfileobj(urllib.request.urlopen(sys.argv[1]), file)"


@pytest.fixture
def url(tmp_path_factory):
    served = tmp_path_factory.mktemp("served")
    write(served, "set/rows.csv", "1,2")
    shutil.make_archive(str(served / "set"), "zip", served, "set")
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/set.zip"
        server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.mark.parametrize(
    "fetch", [BY_URLLIB, pytest.param("import httpx; file.write(httpx.get(sys.argv[1]).content)", marks=needs("httpx"))]
)
def test_a_data_set_is_kept_as_the_program_unpacked_it(tmp_path, url, fetch):
    ran = run_program(tmp_path, FETCH_ONCE.format(fetch=fetch, then=""), arguments=(url,))
    assert ran.output == "1,2\n"
    assert sorted(snapshot(tmp_path)) == ["data", "data/set", "data/set/rows.csv", "main.py"]
    assert "really wrote" in ran.notes


def test_a_download_that_is_cut_short_leaves_nothing(tmp_path, url):
    run_program(tmp_path, FETCH_ONCE.format(fetch=BY_URLLIB, then="os._exit(1)"), arguments=(url,))
    assert sorted(snapshot(tmp_path)) == ["main.py"]


def test_only_whole_downloads_and_what_they_held_are_kept(tmp_path, url):
    program = """
        import os, shutil, sys, urllib.request
        urllib.request.urlretrieve(sys.argv[1], "set.zip")
        shutil.unpack_archive("set.zip", "elsewhere")
        os.makedirs("out/checkpoint-0")
        torch.save(0, "out/checkpoint-0/config.pt"), torch.save(0, "best.pt")
        unfinished = urllib.request.urlopen(sys.argv[1])
        with open("half.zip", "wb") as file:
            file.write(unfinished.read(100))
        torch.ones(1, requires_grad=True).backward()
    """
    run_program(tmp_path, program, arguments=(url,))
    assert sorted(snapshot(tmp_path)) == ["elsewhere", "elsewhere/set", "elsewhere/set/rows.csv", "main.py", "set.zip"]


def test_a_cache_gains_files_and_loses_none(tmp_path, url):
    write(tmp_path, "project/.cache/old.bin", "precious")
    program = """
        import os, sys
        os.environ["TORCH_HOME"] = "../stores/torch"
        os.makedirs(torch.hub.get_dir())
        torch.hub.download_url_to_file(sys.argv[1], os.path.join(torch.hub.get_dir(), "set.zip"), progress=False)
        os.makedirs("hub/models--some--model")
        torch.save(1, "hub/models--some--model/blob"), torch.save(1, "hub/checkpoint.pt")
        torch.save(1, ".cache/old.bin")
        os.mkdir(".cache/partial")
        torch.save(1, ".cache/partial/new.bin")
        os.rename(".cache/partial", ".cache/whole")
        os._exit(0)
    """
    run_program(tmp_path / "project", program, arguments=(url,))
    files = {name: data for name, data in snapshot(tmp_path).items() if data is not True}
    assert sorted(files) == [
        "project/.cache/old.bin",
        "project/.cache/whole/new.bin",
        "project/hub/models--some--model/blob",
        "project/main.py",
        "stores/torch/hub/set.zip",
    ]
    assert files["project/.cache/old.bin"] == b"precious"

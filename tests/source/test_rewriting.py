"""A file that is fixed keeps all but its bytes, and no failure or signal costs the user anything."""

import errno
import os
import signal
import subprocess
import sys

import pytest

from gradpath.source import rewriting
from gradpath.source.storage import FileError
from support.programs import DISCARDED, DISCARDED_FIXED

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs links, modes and extended attributes")
each_way = pytest.mark.parametrize("is_linked", [False, True], ids=["replaced", "in place"])

SIGNALLED = """
import os, sys, time
from gradpath.cli import main

def fsync(descriptor, real=os.fsync):
    os.fsync = real
    os.kill(os.getpid(), int(sys.argv[1]))
    time.sleep(0.3)

os.fsync = fsync
sys.exit(main(["check", "--fix", "--unsafe-fixes", "--no-cache"]))
"""


def saved(folder, data, is_linked):
    (path := folder / "model.py").write_bytes(data)
    if is_linked:
        os.link(path, folder / "twin.py")
    return path


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


@each_way
@pytest.mark.parametrize("new", [b"", b"new", b"much longer"])
def test_links_owner_mode_and_attributes_are_kept(tmp_path, is_linked, new):
    path = saved(tmp_path, b"old", is_linked)
    (tmp_path / "alias.py").symlink_to(path)
    path.chmod(0o750)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    try:
        os.setxattr(path, "user.origin", b"mine")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    before = path.stat()
    rewriting.rewrite(str(tmp_path / "alias.py"), new, b"old")
    after = path.stat()
    assert contents(tmp_path) == dict.fromkeys(["model.py", "alias.py", *["twin.py"] * is_linked], new)
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert os.getxattr(path, "user.origin") == b"mine"
    assert (tmp_path / "alias.py").is_symlink()


def test_a_file_that_was_fixed_through_its_other_name_is_no_error(tmp_path):
    saved(tmp_path, b"old", is_linked=True)
    for name in ("model.py", "twin.py"):
        rewriting.rewrite(str(tmp_path / name), b"new", b"old")
    assert set(contents(tmp_path).values()) == {b"new"}


@pytest.mark.parametrize(("mode", "old", "reason"), [(0o644, b"ol", "changed"), (0o444, b"old", "read-only")])
def test_a_refused_write_leaves_no_trace(tmp_path, mode, old, reason):
    (path := saved(tmp_path, b"old", is_linked=False)).chmod(mode)
    with pytest.raises(FileError, match=reason):
        rewriting.rewrite(str(path), b"new", old)
    assert contents(tmp_path) == {"model.py": b"old"}


def fill_the_disk(monkeypatch, failing):
    """The syncs with these numbers fail, as they do where space is found to be short only then."""
    count = iter(range(100))

    def fsync(_):
        if next(count) in failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("new", [b"n", b"much longer"])
@pytest.mark.parametrize("failing", [[0], range(1, 100), [2], range(2, 100)], ids=str)
def test_a_full_disk_leaves_the_file_as_it_was(tmp_path, monkeypatch, failing, new):
    path = saved(tmp_path, b"old", is_linked=True)
    fill_the_disk(monkeypatch, failing)
    with pytest.raises(FileError, match="No space left") as failure:
        rewriting.rewrite(str(path), new, b"old")
    if "damaged" in str(failure.value):  # Not even the old bytes could be written back.
        assert failing == range(2, 100)
        assert contents(tmp_path)[os.path.basename(str(failure.value).split()[-1])] == new
    else:
        assert contents(tmp_path) == {"model.py": b"old", "twin.py": b"old"}


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)])
def test_a_signal_waits_for_the_files_that_are_being_written(tmp_path, number, status):
    saved(tmp_path, DISCARDED.encode(), is_linked=True)
    (tmp_path / "other.py").write_text(DISCARDED)
    ended = subprocess.run(
        [sys.executable, "-c", SIGNALLED, str(number.value)],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    )
    assert (ended.returncode, ended.stderr) == (status, b"")
    assert contents(tmp_path) == dict.fromkeys(["model.py", "twin.py", "other.py"], DISCARDED_FIXED.encode())

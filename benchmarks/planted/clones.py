"""Finding the clones, and copying a commit out of one. Their work trees are never read."""

import io
import subprocess
import sys
from pathlib import Path, PurePosixPath

from benchmarks.planted import BenchmarkError

_SUFFIXES = {".py", ".ipynb", ".yaml", ".yml", ".toml", ".cfg", ".json"}
# Not links, which could point out of the export, and not submodules.
_FILE_MODES = {"100644", "100755"}


def clone_command(repo: str) -> str:
    return f"git clone https://github.com/{repo}.git {_folder_name(repo)}"


def find(clones: Path, repo: str) -> Path | None:
    """The git directory of a normal or bare clone, in the repository's folder or one level down."""
    home = clones / _folder_name(repo)
    for folder in (home, *sorted(home.glob("*"))):
        for git in (folder / ".git", folder):
            if (git / "HEAD").is_file() and (git / "objects").is_dir():
                return git
    return None


def export(git: Path, commit: str, target: Path) -> None:
    """Reads blobs, as `git archive` would obey the repository's `export-ignore` and `export-subst`."""
    blobs = {}
    for entry in _git(git, "ls-tree", "-r", "-z", commit).decode(errors="replace").split("\0")[:-1]:
        header, _, name = entry.partition("\t")
        mode, _, blob = header.split()
        path = PurePosixPath(name)
        if mode in _FILE_MODES and path.suffix in _SUFFIXES and not path.is_absolute() and ".." not in path.parts:
            blobs[path] = blob
    contents = io.BytesIO(_git(git, "cat-file", "--batch", feed="".join(f"{blob}\n" for blob in blobs.values())))
    for path in blobs:
        size = contents.readline().split()[-1]
        if size == b"missing":
            print(f"{git} lacks {path}, which is left out", file=sys.stderr)
            continue
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        (target / path).write_bytes(contents.read(int(size)))
        contents.readline()


def _folder_name(repo: str) -> str:
    return repo.replace("/", "+")


def _git(git: Path, *arguments: str, feed: str = "") -> bytes:
    try:
        done = subprocess.run(["git", f"--git-dir={git}", *arguments], input=feed.encode(), capture_output=True)
    except OSError as error:
        raise BenchmarkError(f"cannot run git: {error.strerror}") from error
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        raise BenchmarkError(f"`git {' '.join(arguments)}` failed in {git}: {reason}")
    return done.stdout

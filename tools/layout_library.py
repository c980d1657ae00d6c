"""Puts dagre, which lays out the picture, into the package. It is not kept in the repository.

hatchling runs the hook in `build_hook.py` for every wheel and source distribution, and `scripts/setup` runs this file.
"""

import base64
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

LIBRARY = "server/gradpath/present/picture/third_party/dagre.js"
_PACKAGE = "@dagrejs/dagre"
_FILES = ("LICENSE", "dist/dagre.min.js")
_PATIENCE = 120


class UnavailableError(RuntimeError):
    """The library could not be had."""


def is_at_hand(root: Path) -> bool:
    return _is_current(root) or _is_installed(root)


def provide(root: Path, npm: Sequence[str]) -> None:
    """Writes the version in the lock file, under its licence: from `node_modules`, or else through npm."""
    if _is_current(root):
        return
    if _is_installed(root):
        licence, code = ((root / "node_modules" / _PACKAGE / name).read_text(encoding="utf-8") for name in _FILES)
    else:
        licence, code = _download(root, npm)
    code = re.sub(r"^(//# sourceMappingURL|/\*! For license).*\n?", "", code, flags=re.MULTILINE)
    (root / LIBRARY).parent.mkdir(exist_ok=True)
    (root / LIBRARY).write_text(f"{_heading(root)}\n{licence}*/\n{code}", encoding="utf-8")


def _locked(root: Path, field: str) -> str:
    lock = json.loads((root / "package-lock.json").read_text(encoding="utf-8"))
    return str(lock["packages"][f"node_modules/{_PACKAGE}"][field])


def _heading(root: Path) -> str:
    return (
        f"/*! {_PACKAGE} {_locked(root, 'version')}, which includes @dagrejs/graphlib. Both are under this licence.\n"
    )


def _is_current(root: Path) -> bool:
    return (root / LIBRARY).is_file() and (root / LIBRARY).read_text(encoding="utf-8").startswith(_heading(root))


def _is_installed(root: Path) -> bool:
    manifest = root / "node_modules" / _PACKAGE / "package.json"
    return manifest.is_file() and json.loads(manifest.read_bytes())["version"] == _locked(root, "version")


def _download(root: Path, npm: Sequence[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [*npm, "pack", "--ignore-scripts", f"{_PACKAGE}@{_locked(root, 'version')}"]
        try:
            subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=_PATIENCE)
        except (OSError, subprocess.SubprocessError) as error:
            raise UnavailableError(f"npm could not fetch {_PACKAGE}: {error}") from error
        (tarball,) = Path(folder).glob("*.tgz")
        digest = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
        if f"sha512-{digest}" != _locked(root, "integrity"):
            raise UnavailableError(f"the download of {_PACKAGE} does not match package-lock.json")
        with tarfile.open(tarball) as archive:
            return [file.read().decode() for name in _FILES if (file := archive.extractfile(f"package/{name}"))]


if __name__ == "__main__":
    try:
        provide(Path(__file__).resolve().parents[1], [shutil.which("npm") or "npm"])
    except UnavailableError as failure:
        sys.exit(str(failure))

"""Collects the server's dependencies into one folder that works on every supported Python."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from importlib.metadata import requires
from pathlib import Path

from extension.targets import PYTHONS, WHEEL_PLATFORMS

# pip judges markers by the Python that it runs on, so it would miss what cattrs needs on the oldest.
BACKPORTS = ("exceptiongroup",)
# Every platform has a libcst wheel for this Python, so it decides libcst's version.
REFERENCE_PYTHON = "3.12"
# vsce slows down steeply with the number of files, and the server reads none of these.
UNUSED = ("bin", "jedi/third_party/typeshed/stubs", "jedi/third_party/django-stubs", "libcst/**/tests")
# PyYAML has no pure wheel, and works without its compiled part.
COMPILED_YAML = "yaml/_yaml.*"


def libraries(target: str, cache: Path) -> Path:
    """The folder for a target. It is kept until the dependencies or this recipe change."""
    dependencies = [line.partition(";")[0].strip() for line in requires("gradpath") or () if "extra ==" not in line]
    recipe = repr((dependencies, PYTHONS, WHEEL_PLATFORMS[target], Path(__file__).read_bytes()))
    folder = cache / f"{target}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            libs = Path(scratch, "libs")
            (libcst,) = (name for name in dependencies if name.startswith("libcst"))
            (psutil,) = (name for name in dependencies if name.startswith("psutil"))
            (yaml,) = (name for name in dependencies if name.startswith("pyyaml"))
            _install_pure([name for name in dependencies if name not in (libcst, psutil, yaml)], libs)
            _unpack(_download(yaml, target, REFERENCE_PYTHON, Path(scratch, "yaml")), libs)
            _unpack(_download(psutil, target, PYTHONS[0], Path(scratch, "psutil")), libs)  # It has a stable ABI.
            _install_libcst(libcst, target, libs, Path(scratch))
            for unused in [path for pattern in UNUSED for path in libs.glob(pattern)]:
                shutil.rmtree(unused)
            for compiled in libs.glob(COMPILED_YAML):
                compiled.unlink()
            libs.rename(folder)
    return folder


def _install_pure(requirements: Iterable[str], libs: Path) -> None:
    options = ["--target", str(libs), "--no-compile", "--python-version", PYTHONS[0], "--platform", "any"]
    _pip("install", *options, *requirements, *BACKPORTS)


def _install_libcst(requirement: str, target: str, libs: Path, scratch: Path) -> None:
    """Its wheels differ only in the compiled parser, whose name holds the Python version, so they can be overlaid."""
    version = _download(requirement, target, REFERENCE_PYTHON, scratch).name.split("-")[1]
    for python in PYTHONS:
        try:
            wheel = _download(f"libcst=={version}", target, python, scratch)
        except NoWheelError:
            print(f"{target}: libcst {version} has no wheel for Python {python}, so fixes will not work there")
            continue
        _unpack(wheel, libs)


def _unpack(wheel: Path, libs: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(libs)


def _download(requirement: str, target: str, python: str, scratch: Path) -> Path:
    platforms = [f"--platform={tag}" for tag in WHEEL_PLATFORMS[target]]
    _pip("download", "--no-deps", "--dest", str(scratch / python), "--python-version", python, *platforms, requirement)
    return next((scratch / python).glob("*.whl"))


class NoWheelError(RuntimeError):
    """The index answered, and has nothing for that Python and platform."""


def _pip(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", *arguments, "--only-binary=:all:"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        missing = "No matching distribution" in result.stderr and "Retrying" not in result.stderr
        raise (NoWheelError if missing else RuntimeError)(result.stderr)

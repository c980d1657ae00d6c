"""Other people's code that the benchmarks need, fetched once from the package index."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

_CACHE = Path(__file__).parents[1] / ".benchmark_cache"
_PACKAGES = {"timm": "1.0.32", "diffusers": "0.43.0"}
_PEERS = ("torch-preflight==0.5.0", "TorchFix==0.7.0")


def workspace_with(package: str, folder: Path) -> Path:
    """Outside the repository, where none of our settings apply to it."""
    pin = f"{package}=={_PACKAGES[package]}"

    def install(target: Path) -> None:
        _pip(sys.executable, "--no-deps", "--no-compile", "--target", str(target), pin)

    shutil.copytree(_once(pin, install) / package, folder / "workspace" / package)
    return folder / "workspace"


def keep_bytecode() -> None:
    """Users do not compile torch afresh at every start. An environment that lacks bytecode is not written to."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(_CACHE / "bytecode")


def model_files(workspace: Path) -> list[Path]:
    return sorted((workspace / "timm" / "models").glob("[a-z]*.py"))


def peer(command: str) -> str:
    """The peers have an environment of their own, as TorchFix needs an older libcst than gradpath does."""

    def install(target: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", target], check=True)
        _pip(str(target / "bin" / "python"), *_PEERS)

    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return str(_once("-".join((python, *_PEERS)), install) / "bin" / command)


def _once(name: str, install: Callable[[Path], None]) -> Path:
    target = _CACHE / name.replace("==", "-")
    if not (finished := target / ".finished").exists():
        print(f"Fetching {name}", file=sys.stderr)
        shutil.rmtree(target, ignore_errors=True)
        install(target)
        finished.touch()
    return target


def _pip(python: str, *arguments: str) -> None:
    subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True, stdout=sys.stderr)

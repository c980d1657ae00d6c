"""Other people's code that the benchmarks need, fetched once from the package index or from GitHub."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.planted import clones

_CACHE = Path(__file__).parents[1] / ".benchmark_cache"
_PACKAGES = {"timm": "1.0.32", "diffusers": "0.43.0", "lightning": "2.6.6", "transformers": "5.27.1"}
REPOSITORIES = {
    "facebookresearch/detr": "29901c51d7fe8712168b8d0d64351170bc0f83e0",
    "jik876/hifi-gan": "4769534d45265d52a904b850da5a622601885777",
    "jingyaogong/minimind": "d65ef2c00ebc6082f9df11541e1b191655eddb00",
    "joansj/hat": "6fd0b9d98e089bec1f9da6cc20550916ce196829",
    "ming024/FastSpeech2": "d4e79eb52e8b01d24703b2dfc0385544092958f3",
    "NVIDIA/tacotron2": "185cd24e046cc1304b4f8e564734d2498c6e2e6f",
    "yenchenlin/nerf-pytorch": "63a5a630c9abd62b0f21c08703d0ac2ea7d4b9dd",
    "zhouhaoyi/Informer2020": "29f2a739226a509202a092b464163da81fa74960",
}
_PEERS = ("torch-preflight==0.5.0", "TorchFix==0.7.0")


def workspace_with(name: str, folder: Path) -> Path:
    """A copy of a package or of a repository. It lies outside our own, so that none of our settings apply to it."""
    workspace = folder / name.replace("/", "+")
    if workspace.exists():
        return workspace
    if name in REPOSITORIES:
        clone = ["git", "clone", "--quiet", "--bare", f"https://github.com/{name}.git"]
        git = _once(workspace.name, lambda target: subprocess.run([*clone, target], check=True))
        clones.export(git, REPOSITORIES[name], workspace)
    else:
        pin = f"{name}=={_PACKAGES[name]}"
        options = "--no-deps", "--no-compile", "--target"
        installed = _once(pin, lambda target: _pip(sys.executable, *options, str(target), pin))
        shutil.copytree(installed / name, workspace / name)
    return workspace


def lines_in(paths: Iterable[Path]) -> int:
    return sum(path.read_bytes().count(b"\n") for path in paths)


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


def _once(name: str, install: Callable[[Path], object]) -> Path:
    target = _CACHE / name.replace("==", "-")
    if not (finished := target / ".finished").exists():
        print(f"Fetching {name}", file=sys.stderr)
        shutil.rmtree(target, ignore_errors=True)
        install(target)
        finished.touch()
    return target


def _pip(python: str, *arguments: str) -> None:
    subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True, stdout=sys.stderr)

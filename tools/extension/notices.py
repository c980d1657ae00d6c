"""The licence texts of everything in the .vsix that is not ours."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_RULE = "=" * 100
_INTRODUCTION = """\
gradpath is under the MIT licence. This package also holds the libraries below, each under its own licence.

The Python libraries lie in bundled/libs as their authors published them, less some unused files. All but the compiled
parts of libcst and psutil are in source form. The npm packages are merged into the JavaScript in client/dist.

dagre is bundled/libs/gradpath/present/picture/third_party/dagre.js.
pathspec is under the Mozilla Public License 2.0. Its source is bundled/libs/pathspec.
"""


def notices(root: Path, libraries: Path) -> str:
    return "\n".join([_INTRODUCTION, *_python_libraries(libraries), *_npm_packages(root)])


def _python_libraries(libraries: Path) -> Iterator[str]:
    for metadata in sorted(libraries.glob("*.dist-info")):
        yield _section(metadata.stem, metadata.rglob("*"))
    yield _section("typeshed, inside jedi", (libraries / "jedi/third_party/typeshed").glob("*"))


def _npm_packages(root: Path) -> Iterator[str]:
    """Those that esbuild merged into the client, and those that lay out the picture."""
    inputs = json.loads((root / "client/dist/meta.json").read_text(encoding="utf-8"))["inputs"]
    packages = {match[0] for name in inputs if (match := re.match(r".*node_modules/(@[^/]+/)?[^/]+", name))}
    packages |= {"node_modules/@dagrejs/dagre", "node_modules/@dagrejs/graphlib"}
    for package in sorted(packages):
        yield _section(package.rpartition("node_modules/")[2], (root / package).glob("*"))


def _section(name: str, files: Iterable[Path]) -> str:
    texts = [file.read_text(encoding="utf-8") for file in sorted(files) if _is_licence(file)]
    if not texts:
        raise RuntimeError(f"{name} comes with no licence text, so it cannot be bundled")
    return "\n".join([_RULE, name, _RULE, "", *texts])


def _is_licence(file: Path) -> bool:
    return file.is_file() and _LICENCE_FILE.match(file.name) is not None

"""The base classes of an installed class, read from its source by jedi."""

from __future__ import annotations

import ast
import logging
import threading
from collections.abc import Iterator
from typing import Any

from gradpath.project import confined_jedi
from gradpath.source.lines import text_before

_log = logging.getLogger(__name__)
_one_at_a_time = threading.Lock()
"""jedi is not thread-safe, and checks, hovers and runs each have a thread."""


def find_ancestors(dotted: str, search_path: list[str]) -> tuple[str, ...]:
    """A class's bases as dotted names by defining module, nearest first, without `object`."""
    with _one_at_a_time:
        return _find_ancestors(dotted, search_path)


def _find_ancestors(dotted: str, search_path: list[str]) -> tuple[str, ...]:
    project = confined_jedi.project(search_path)
    module, _, name = dotted.rpartition(".")
    found: dict[str, None] = {}
    try:
        pending = _classes(confined_jedi.script(project, code=f"from {module} import {name}").infer())
        while pending:
            for base in _bases(pending.pop(0), project):
                if base.full_name not in found and base.full_name != "builtins.object":
                    found[base.full_name] = None
                    pending.append(base)
    except Exception:  # jedi raises all sorts on code that it cannot follow.
        _log.debug("jedi failed on %s", dotted, exc_info=True)
    return tuple(found)


def _classes(names: list[Any]) -> list[Any]:
    return sorted((name for name in names if name.type == "class" and name.full_name), key=lambda n: n.full_name)


def _bases(definition: Any, project: Any) -> Iterator[Any]:
    if definition.module_path is None or definition.in_builtin_module():
        return
    code = definition.module_path.read_text(encoding="utf-8", errors="replace")
    lines = code.split("\n")
    script = confined_jedi.script(project, code=code, path=definition.module_path)
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ClassDef) and node.lineno == definition.line:
            for base in node.bases:
                name = base.value if isinstance(base, ast.Subscript) else base
                line = name.end_lineno or name.lineno
                yield from _classes(script.infer(line, len(text_before(lines[line - 1], name.end_col_offset or 0))))
            return

"""The name and the line of a model or an optimizer that was made before the probe was in place."""

from __future__ import annotations

import linecache
import re
from typing import NamedTuple

from .sites import Sites


class Origin(NamedTuple):
    name: str
    stack: int | None


def variable_holding(value: object, sites: Sites) -> Origin | None:
    """The outermost variable of the user's that holds it."""
    for frame, site in sites.frames():
        for name, held in (*frame.f_locals.items(), *frame.f_globals.items()):
            if held is value and name != "self" and not name.startswith("_"):
                path = frame.f_code.co_filename
                lines = _assignments(path, name, range(site.line, 0, -1))
                return Origin(name, sites.stack_at(path, lines[0]) if lines else None)
    return None


def attribute_assignment(owner: object, name: str, sites: Sites) -> int | None:
    """The stack that stands for `self.name = ...` in a constructor of the user's."""
    for kind in type(owner).__mro__:
        code = getattr(vars(kind).get("__init__"), "__code__", None)
        if code and sites.is_users(code.co_filename):
            body = sorted({line for *_, line in code.co_lines() if line})
            if lines := _assignments(code.co_filename, f"self.{name}", range(body[0], body[-1] + 1)):
                return sites.stack_at(code.co_filename, lines[-1])
    return None


def _assignments(path: str, target: str, lines: range) -> list[int]:
    pattern = re.compile(rf"(.*;)?\s*([\w.]+, *)*{re.escape(target)}(, *[\w.]+)* *(:[^=]+)?=[^=]")
    return [line for line in lines if pattern.match(linecache.getline(path, line))]

"""Other spellings of a line that does not parse. Each keeps the columns of the expressions in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from gradpath.source.lines import byte_length

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def _blank(match: re.Match[str]) -> str:
    return match[1] + " " * byte_length(match[2])


def _swap_nested_quotes(match: re.Match[str]) -> str:
    other = "'" if match[2] == '"' else '"'
    return match[1] + match[2] + match[3].replace(match[2], other) + match[2]


_DIALECTS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    # Python 2, and Python 3 before `async` was reserved.
    (r"((?:^|[:;])\s*print *)( ?>>)", _blank),
    (r"(?s)((?:^|[:;])\s*(?:print|exec)) (?!\s*=)(.*)", r"\1(\2)"),
    (r"^(\s*except\s+(?:[\w.]+|\([^)]*\)))((?:\s*,\s*[\w.]+)+)", _blank),
    (r"(?s)^(\s*raise\s+[\w.]+),(.*)", r"\1(\2)"),
    (r"`([^`\n]+)`", r"(\1)"),
    (r"<>", "!="),
    (r"\b(\d+)[lL]\b", r"\1 "),
    (r"(?<![\w.])0(\d+)\b", r" \1"),
    (r"\bur(?=[\"'])", " r"),
    (r"\basync(?=\s*=)", "_sync"),
    # Syntax that may be newer than this interpreter.
    (r"^(\s*(?:async\s+)?(?:def|class)\s+\w+)(\[(?:[^\[\]\n]|\[[^\]\n]*\])*\])", _blank),
    (r"^(\s*)type(\s+\w+)", r"\1_:  \2"),
    (r"(?<![\w\"'%])t(?=[\"'])", "f"),
    (r"""\b([fF][rR]?)(["'])((?:(?!\2)[^{\n]|\{[^{}\n]*\})*)\2""", _swap_nested_quotes),
]


def respellings(code: str, is_header: bool) -> Iterator[str]:
    """The spellings to try for a line, the most faithful first."""
    respelt = code
    for pattern, replacement in _DIALECTS:
        respelt = re.sub(pattern, replacement, respelt)
    if respelt != code:
        yield respelt
    if is_header:
        header = respelt.removesuffix(":")
        yield f"{header}{_missing_closers(header)}:"


def _missing_closers(code: str) -> str:
    pending: list[str] = []
    for character in re.sub(_STRING, "", code):
        if character in _CLOSERS:
            pending.append(_CLOSERS[character])
        elif pending and character == pending[-1]:
            pending.pop()
    return "".join(reversed(pending))

"""Code without its comments and strings, so that a search of the text finds only what runs."""

from __future__ import annotations

import re

_COMMENT_OR_STRING = re.compile(
    r"#.*"
    r'|"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"""'
    r"|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*'''"
    r'|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"'
    r"|'[^'\\\n]*(?:\\[\s\S][^'\\\n]*)*'"
)
_COMMENT = re.compile(rf"#.*|({_COMMENT_OR_STRING.pattern.removeprefix('#.*|')})")


def bare_code(text: str) -> str:
    return _COMMENT_OR_STRING.sub("", text)


def without_comments(text: str) -> str:
    return _COMMENT.sub(r"\1", text)

"""`# noqa` comments: reading them, and writing one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from gradpath.project.settings import suggestion
from gradpath.source import SourceFile
from gradpath.source.lines import byte_length
from gradpath.source.logical_lines import LineEnd, line_ends
from gradpath_rules.fixes.document import TextEdit
from gradpath_rules.span import Span

_WORD = r"[A-Z][\w-]*"
# Only a code may follow a mere space, or the words of a reason would be taken for names.
_CODES = rf"(?:\s*:\s*(?P<codes>{_WORD}(?:\s*,[,\s]*{_WORD}|\s+[A-Z]+\d\w*)*))?"
_OUR_CODE = re.compile(r"GP[\dO]\w*", re.IGNORECASE)
_ANY_CODE = re.compile(r"[A-Z]+\d+", re.IGNORECASE)
_LEAST_LIKENESS = 0.85
_LINE_SWITCH = re.compile(rf"#\s*noqa\b{_CODES}(?P<other>\s*:)?", re.IGNORECASE)
_FILE_SWITCH = re.compile(rf"#\s*gradpath\s*:\s*noqa\b{_CODES}(?P<other>\s*:)?", re.IGNORECASE)


class Suppressions:
    """The comments of one file. One counts on any line of the squiggle, or at the end of the string that it is in."""

    def __init__(self, source: SourceFile) -> None:
        self._ends = _line_ends(source) if "noqa" in source.text.lower() else []
        self._file_comments = [end.comment for end in self._ends if "gradpath" in end.comment]

    def cover(self, span: Span, code: str) -> bool:
        last = span.end_line
        while last < len(self._ends) and self._ends[last - 1].continues:
            last += 1
        return any(_names(_FILE_SWITCH, comment, code) for comment in self._file_comments) or any(
            _names(_LINE_SWITCH, end.comment, code) for end in self._ends[span.line - 1 : last]
        )


def unknown_rules(source: SourceFile) -> Iterator[tuple[Span, str]]:
    """Each word of a `noqa` comment that is meant for gradpath and names no rule, with a message."""
    if "noqa" not in source.text.lower():
        return
    # Telling comments from strings takes as long as a parse, and most files have nothing that looks like a mistake.
    if not any(any(_mistakes_in(line)) for line in source.lines if "noqa" in line.lower()):
        return
    for line, end in enumerate(_line_ends(source), 1):
        for start, word, message in _mistakes_in(end.comment):
            text = source.line(line)
            column = byte_length(text[: len(text) - len(end.comment) + start])
            yield Span(source.path, line, column, line, column + byte_length(word)), message


def _mistakes_in(comment: str) -> Iterator[tuple[int, str, str]]:
    """Yields where each wrong word starts, the word, and a message."""
    for switch in (*_LINE_SWITCH.finditer(comment), *_FILE_SWITCH.finditer(comment)):
        for word in re.finditer(r"[\w-]+", switch["codes"] or ""):
            if message := _mistake(word[0], is_ours=switch.re is _FILE_SWITCH):
                yield switch.start("codes") + word.start(), word[0], message


def suppression_edit(source: SourceFile, line: int, code: str) -> TextEdit:
    """Add the code to the `noqa` comment of the line, or of the first line after it that can have a comment."""
    ends = _line_ends(source)
    while line < len(ends) and ends[line - 1].continues:
        line += 1
    text, comment = source.line(line), ends[line - 1].comment if line <= len(ends) else ""
    if (switch := _LINE_SWITCH.search(comment)) and switch["codes"]:
        before, addition = text[: len(text) - len(comment) + switch.end("codes")], f", {code}"
    else:
        before, addition = text.rstrip(), f"  # noqa: {code}"
    column = byte_length(before)
    return TextEdit(Span(source.path, line, column, line, column), addition)


def _line_ends(source: SourceFile) -> list[LineEnd]:
    return list(line_ends(source.line(number) for number in range(1, len(source.lines) + 1)))


def _names(switch: re.Pattern[str], comment: str, code: str) -> bool:
    return any(
        code in map(_code_of, re.findall(r"[\w-]+", match["codes"])) if match["codes"] else not match["other"]
        for match in switch.finditer(comment)
    )


def _code_of(word: str) -> str | None:
    """A code may have a reason attached, as in `GP101--meant`."""
    code = _ANY_CODE.match(word)
    return code[0].upper() if code else _codes_by_name().get(word.lower())


def _mistake(word: str, is_ours: bool) -> str | None:
    """Other tools share the comment, so a word is taken for ours only if it looks like one."""
    import difflib

    if _ANY_CODE.fullmatch(word) and not _OUR_CODE.match(word):
        return None
    names = _codes_by_name()
    if _code_of(word) in names.values():
        return None
    if is_ours or _OUR_CODE.match(word) or difflib.get_close_matches(word.lower(), names, 1, _LEAST_LIKENESS):
        return f"`{word}` silences nothing, as no rule is called that; {suggestion(word, [*names.values(), *names])}"
    return None


@cache
def _codes_by_name() -> dict[str, str]:
    from gradpath_rules.registry import all_rules  # Importing every rule is not worth it where no name is given.

    return {rule.name: code for code, rule in all_rules().items()}

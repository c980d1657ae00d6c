"""Text that was pasted from Python's interactive prompt: `>>>`, `...`, and the output between them."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence

from gradpath.source.logical_lines import scan_line
from gradpath_rules.fixes.prompting import PROMPT, masked

_OPENS_WITH_PROMPT = re.compile(r"[\s\ufeff]*>>>")
_BANNER = re.compile(r'Python \d+\.\d+\.\d|\[(?:GCC|Clang|MSC) |Type "(?:help|copyright)"|\$ python')
_PLAIN_CODE = re.compile(
    r"@\w|(?:def|class|import|for|while|with|if) .*|from \S+ import |try:|[\w.\[\], ]+ [-+*/]?= |[\w.]+\(.*\)$"
)


def may_have_prompts(text: str) -> bool:
    """A quick test, which a file whose only prompts are in indented docstrings fails."""
    return "\n>>>" in text or _OPENS_WITH_PROMPT.match(text) is not None


def without_prompts(lines: Sequence[str]) -> list[str]:
    """The lines with each prompt masked in its own columns, and output left blank. A string keeps its doctests."""
    code = list(_code_lines(lines))
    return list(lines) if code == list(lines) else ["\n" if _BANNER.match(line) else line for line in code]


def echoed_lines(body: Sequence[ast.stmt], line: Callable[[int], str]) -> frozenset[int]:
    """The lines of the expression statements that are typed at a prompt, which shows their values."""
    return frozenset(each.lineno for each in body if isinstance(each, ast.Expr) and PROMPT.match(line(each.lineno)))


def _code_lines(lines: Sequence[str]) -> Iterator[str]:
    first = next((line for line in lines if line.strip() and not _BANNER.match(line)), "")
    # A stray quote turns docstrings inside out. Their doctests are indented, unless the whole paste is.
    margin = opening[1] if (opening := PROMPT.match(first)) else ""
    depth, quote, is_open, has_prompt, is_output, after_gap = 0, "", False, False, False, False
    for line in lines:
        prompt = PROMPT.match(line)
        if prompt and prompt[1] in (margin, "") and (has_prompt if prompt[2] == "..." else has_prompt or not quote):
            if prompt[2] == ">>>" and not quote:
                depth = 0
            line, has_prompt, is_output = masked(line), True, False
        elif has_prompt and is_open and (depth > 0 or quote or line[:1] in " \t") and not is_output:
            pass  # Some consoles go on with a statement without a prompt.
        elif has_prompt or is_output:
            is_output = not (after_gap and _PLAIN_CODE.match(line))
            has_prompt, after_gap = False, not line.strip()
            if is_output:
                yield "\n"
                continue
        depth, quote, length, continued = scan_line(line, max(depth, 0), quote)
        if len(quote) == 1 and not line.endswith("\\\n"):
            quote = ""
        statement = line[:length].rpartition("\f")[2]
        is_in_block = statement.rstrip().endswith(":") or (is_open and not prompt and bool(statement.strip()))
        is_open, after_gap = depth > 0 or bool(quote) or continued or is_in_block, False
        yield line

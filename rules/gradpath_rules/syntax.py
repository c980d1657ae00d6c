"""Looking up the syntax at a span, to phrase a message or to shape a fix. Never to trace a tensor."""

from __future__ import annotations

import ast
import io
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Protocol

from gradpath_rules.span import Span

_LONGEST_QUOTE = 40


class Parsed(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def tree(self) -> ast.Module: ...
    def cell_of(self, line: int) -> tuple[int | None, int]: ...


class _File:
    def __init__(self, parsed: Parsed | None) -> None:
        self.parsed = parsed
        self.text = parsed.text if parsed else ""
        self.tree = parsed.tree if parsed else ast.Module([], [])

    @cached_property
    def lines(self) -> list[bytes]:
        # Not `splitlines`, which also breaks at form feeds and U+2028.
        return [line.encode(errors="surrogatepass") for line in io.StringIO(self.text, newline="")]


class Code:
    """The user's files, as rules see them."""

    def __init__(self, read: Callable[[str], Parsed | None]) -> None:
        self._read = read
        self._files: dict[str, _File] = {}

    def _file(self, path: str) -> _File:
        if path not in self._files:
            self._files[path] = _File(self._read(path))
        return self._files[path]

    def tree(self, path: str) -> ast.Module:
        return self._file(path).tree

    def file_text(self, path: str) -> str:
        return self._file(path).text

    def text(self, span: Span) -> str:
        lines = self._file(span.path).lines[span.line - 1 : span.end_line]
        if not lines:
            return ""
        lines[-1] = lines[-1][: span.end_column]
        return b"".join(lines)[span.column :].decode(errors="replace")

    def quote(self, span: Span) -> str:
        """The text on one line, shortened to fit in a message."""
        text = " ".join(self.text(span).split())
        return text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 3]}..."

    def cite(self, span: Span) -> str:
        """`line 3`, or `line 3 of cell 2`. A span's own number counts through all the cells of a notebook."""
        parsed = self._file(span.path).parsed
        cell, line = parsed.cell_of(span.line) if parsed else (None, span.line)
        return f"line {line}" if cell is None else f"line {line} of cell {cell + 1}"

    def is_in_notebook(self, span: Span) -> bool:
        parsed = self._file(span.path).parsed
        return parsed is not None and parsed.cell_of(span.line)[0] is not None

    def comments_in(self, span: Span) -> str:
        """All that follows a `#` on the span's lines."""
        return "\n".join(line.partition("#")[2] for line in self.text(span._replace(end_column=1 << 16)).splitlines())

    def ancestry(self, span: Span) -> list[ast.AST]:
        """The nodes that contain the span, innermost first, ending with the module."""
        chain: list[ast.AST] = [self.tree(span.path)]
        while inner := next((child for child in _children_near(chain[-1], span) if _covers(child, span)), None):
            chain.append(inner)
        return chain[::-1]

    def nodes_around(self, path: str, word: str) -> Iterator[ast.AST]:
        """The nodes whose lines hold the word. A search of these is many times quicker than one of the whole file."""
        written = word.encode(errors="surrogatepass")
        lines = [number for number, line in enumerate(self._file(path).lines, 1) if written in line]
        pending: list[ast.AST] = [self.tree(path)] if lines else []
        while pending:
            yield (node := pending.pop())
            pending += (child for child in ast.iter_child_nodes(node) if _spans_any(child, lines))

    def expression(self, span: Span) -> ast.expr | None:
        """The expression at exactly this span."""
        node = self.ancestry(span)[0]
        return node if isinstance(node, ast.expr) and Span.of(span.path, node) == span else None

    def statement(self, span: Span) -> ast.stmt | None:
        """The innermost statement that contains the span."""
        return next((node for node in self.ancestry(span) if isinstance(node, ast.stmt)), None)


def _spans_any(node: ast.AST, lines: list[int]) -> bool:
    if not isinstance(node, (ast.stmt, ast.expr)) or getattr(node, "decorator_list", None):
        return True
    return bisect_left(lines, node.lineno) < bisect_right(lines, node.end_lineno or node.lineno)


def receiver_of(node: ast.AST | None) -> ast.expr | None:
    """`x` of `x.method(...)`."""
    return node.func.value if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None


def called_name(call: ast.Call) -> str:
    """`Linear` of `nn.Linear(...)` or of `Linear(...)`. Empty if what is called has no name."""
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def targets_of(statement: ast.AST | None) -> list[ast.expr]:
    """Returns what a plain assignment assigns to. Any other statement has no targets."""
    return statement.targets if isinstance(statement, ast.Assign) else []


def _children_near(node: ast.AST, span: Span) -> Iterator[ast.expr | ast.stmt]:
    """The children that may contain the span. A long body is searched by line, since each finding asks."""
    for _, value in ast.iter_fields(node):
        children = value if isinstance(value, list) else [value]
        if children and isinstance(children[0], ast.stmt):
            first = bisect_left(children, span.line, key=lambda each: each.end_lineno or each.lineno)
            children = children[first : bisect_right(children, span.line, key=lambda each: each.lineno) + 1]
        for child in children:
            if isinstance(child, (ast.expr, ast.stmt)):
                yield child
            elif isinstance(child, ast.AST):
                yield from _children_near(child, span)


def _covers(node: ast.expr | ast.stmt, span: Span) -> bool:
    decorators = getattr(node, "decorator_list", None)
    own = Span.of(span.path, node)
    return (Span.of(span.path, decorators[0]).through(own) if decorators else own).contains(span)

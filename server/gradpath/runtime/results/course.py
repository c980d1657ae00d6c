"""The path that a run took through the user's code, and whether a finding lies on it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise

from gradpath.project.imports import is_installed
from gradpath.runtime.probe import records
from gradpath.runtime.results.recording import Outcome
from gradpath_rules.diagnostic import Diagnostic
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Course:
    def __init__(self, outcome: Outcome, code: Code) -> None:
        self._code = code
        self._watch = outcome.watch
        self.lines: dict[str, set[int]] = {}
        """The lines of each of the user's files at which the run saw torch at work."""
        for recording in outcome.watched:
            for site in (*recording.inherited, *recording.records):
                if isinstance(site, records.Site) and not is_installed(site.path):
                    self.lines.setdefault(site.path, set()).add(site.position[0])

    def passes(self, diagnostic: Diagnostic) -> bool:
        """Many statements call nothing of torch's, so the branch or the function that holds one stands for it."""
        for span in (diagnostic.span, *reversed(diagnostic.calls)):
            owner, block, statement = self._block_of(span)
            if statement and self._has_any(span.path, block):
                if not self._watch or self._is_beside_work(diagnostic):
                    return True
                return self._is_watched(span.path, block, statement)
            if not isinstance(owner, _DEFINITIONS):
                return False
        return False

    def _is_watched(self, path: str, block: list[ast.stmt], statement: ast.stmt) -> bool:
        """A watch begins in the middle of a block, whose other statements may concern other models."""
        assert self._watch is not None
        line = self._watch.line if path == self._watch.path else 0
        holder = next((each for each in block if line in _lines_of(each)), None)
        if holder is None:  # A class may be used long after the cell or the module that defines it has run.
            return any(self._has_any(path, [each]) for each in block if not isinstance(each, _DEFINITIONS))
        if statement.lineno >= holder.lineno:
            return statement is holder and not isinstance(holder, _DEFINITIONS)
        between = block[block.index(statement) + 1 : block.index(holder)]
        rebound = {name for each in between for name in _names(each, ast.Store)}
        return not (set(_arguments_at(line, holder)) - rebound).isdisjoint(_names(statement, ast.Load))

    def _is_beside_work(self, diagnostic: Diagnostic) -> bool:
        for span in (diagnostic.span, *(each.span for each in diagnostic.related)):
            if not self.lines.get(span.path, set()).isdisjoint(range(span.line - 1, span.end_line + 2)):
                return True
        return False

    def _has_any(self, path: str, block: list[ast.stmt]) -> bool:
        return not self.lines.get(path, set()).isdisjoint(range(block[0].lineno, _lines_of(block[-1]).stop))

    def _block_of(self, span: Span) -> tuple[ast.AST | None, list[ast.stmt], ast.stmt | None]:
        """Returns the branch, function or module that holds the span, with its statements and the span's own."""
        for inner, outer in pairwise(self._code.ancestry(span)):
            if isinstance(outer, (ast.If, ast.FunctionDef, ast.AsyncFunctionDef, ast.Module)):
                for block in (outer.body, getattr(outer, "orelse", [])):
                    if isinstance(inner, ast.stmt) and inner in block:
                        return outer, block, inner
        return None, [], None


def _lines_of(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)


def _names(node: ast.AST, context: type[ast.expr_context]) -> Iterator[str]:
    return (each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, context))


def _arguments_at(line: int, statement: ast.stmt) -> Iterator[str]:
    """The variables that the watch was given."""
    for call in (each for each in ast.walk(statement) if isinstance(each, ast.Call) and each.lineno == line):
        yield from (each.id for each in call.args if isinstance(each, ast.Name))

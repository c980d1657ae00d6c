"""From a position in bytecode to the expression that the user wrote there.

Python 3.10 gives only a line. Later versions give a whole `with` statement, or only the last line of a call chain.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence

from gradpath.source import SourceFile
from gradpath.source.lines import byte_length
from gradpath_rules.span import Span

GRAD_SWITCH = "no_grad"
"""It stands for the operation where a position is that of a change of grad mode."""

_SWITCHES = re.compile(r"no_grad|inference_mode|grad_enabled")
_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.MatMult: "matmul",
    ast.Pow: "pow",
    ast.USub: "neg",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}

_Located = ast.expr | ast.stmt


class Spans:
    def __init__(self, read: Callable[[str], SourceFile | None]) -> None:
        self._read = read
        self._by_line: dict[str, dict[int, list[_Located]]] = {}

    def find(self, path: str, position: Sequence[int], operation: str) -> Span:
        line = position[0]
        if len(position) > 1:
            span = Span(path, *position)
            node = self._ending_with(span) if span.start != span.end else None
        else:
            span = self._whole_line(path, line)
            node = self._guess(path, line, operation)
        return (
            Span.of(path, _heart_of(node)) if node else span if span.start != span.end else self._whole_line(path, line)
        )

    def _ending_with(self, span: Span) -> _Located | None:
        candidates = (Span.of(span.path, node) for node in self._on_line(span.path, span.end_line))
        pairs = zip(candidates, self._on_line(span.path, span.end_line), strict=True)
        fitting = [(own.start, node) for own, node in pairs if own.end == span.end and own.start <= span.start]
        # Of an expression and the statement that it is all of, the expression comes later.
        return max(reversed(fitting), key=lambda pair: pair[0])[1] if fitting else None

    def _guess(self, path: str, line: int, operation: str) -> _Located | None:
        nodes = self._on_line(path, line)
        if operation == GRAD_SWITCH:
            return next((n for n in nodes if isinstance(n, ast.expr) and _SWITCHES.search(_spelling(n))), None)
        word = operation.strip("_")
        spelt = [node for node in nodes if word and _spelling(node).strip("_") in (word, word.removeprefix("r"))]
        calls = [node for node in nodes if isinstance(node, ast.Call) and node.lineno == line]
        return next(iter(spelt or calls), None)

    def _whole_line(self, path: str, line: int) -> Span:
        source = self._read(path)
        text = source.line(line).rstrip() if source else ""
        return Span(path, line, byte_length(text) - byte_length(text.lstrip()), line, byte_length(text))

    def _on_line(self, path: str, line: int) -> list[_Located]:
        """The nodes that start or end on the line, outermost first."""
        if path not in self._by_line:
            table = self._by_line[path] = {}
            for node in _located(self._read(path)):
                for number in {node.lineno, node.end_lineno or node.lineno}:
                    table.setdefault(number, []).append(node)
        return self._by_line[path].get(line, [])


def _located(source: SourceFile | None) -> Iterator[_Located]:
    return (node for node in (ast.walk(source.tree) if source else ()) if isinstance(node, _Located))


def _heart_of(node: _Located) -> _Located:
    """A compound statement stands for the expression in its header."""
    if isinstance(node, ast.With):
        contexts = [item.context_expr for item in node.items]
        return next((context for context in contexts if _SWITCHES.search(_spelling(context))), contexts[0])
    if isinstance(node, ast.For):
        return node.iter
    return node.test if isinstance(node, (ast.If, ast.While)) else node


def _spelling(node: ast.AST) -> str:
    """The name under which torch would report what the node does."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) | ast.Attribute(attr=name):
            return name
        case ast.BinOp(op=symbol) | ast.UnaryOp(op=symbol) | ast.AugAssign(op=symbol) | ast.Compare(ops=[symbol]):
            return _SYMBOLS.get(type(symbol), "")
        case ast.Subscript(ctx=context):
            return "getitem" if isinstance(context, ast.Load) else "setitem"
    return ""

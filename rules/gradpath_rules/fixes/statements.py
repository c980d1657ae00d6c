"""Inserting, deleting and moving whole statements."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from gradpath_rules.fixes.document import Document, TextEdit, Unfixable
from gradpath_rules.rewrites import DeleteDecorator, DeleteStatement, InsertStatement, MoveStatements, UnwrapBlock
from gradpath_rules.span import Span

_ONLY_A_COMMENT = re.compile(r"\s*;?\s*(#.*)?$")
_SEMICOLON = re.compile(r"\s*;\s*")


def insert(document: Document, rewrite: InsertStatement) -> list[TextEdit]:
    anchor = _extent(document, _select(document, rewrite.span)[1])
    lines = rewrite.text.strip("\n").split("\n")
    if not _has_own_lines(document, anchor):
        if any(line.startswith("\t") for line in lines):
            raise Unfixable("a block cannot share a line with another statement")
        joined = "; ".join(lines)
        position = anchor.end if rewrite.after else anchor.start
        return [document.edit(position, position, f"; {joined}" if rewrite.after else f"{joined}; ")]
    margin, unit = document.indentation(anchor.line), _indent_unit(document, anchor)
    nested = (unit * (len(line) - len(line.lstrip("\t"))) + line.lstrip("\t") for line in lines)
    return [_insert_lines(document, anchor, [line and margin + line for line in nested], rewrite.after)]


def delete(document: Document, rewrite: DeleteStatement, leaving: Collection[Span]) -> list[TextEdit]:
    """The edits that delete a statement. `leaving` holds the spans of all that the same fix removes."""
    block, selected = _select(document, rewrite.span)
    span = _extent(document, selected)
    needs_pass = _empties(document, block, selected, leaving)
    if not _has_own_lines(document, span):
        if not needs_pass and selected[-1] is not block[-1] and (gap := _SEMICOLON.match(document.after(span))):
            return [document.edit(span.start, (span.end_line, span.end_column + gap.end()), "")]
        return [TextEdit(span, "pass")]
    kept = _comments(document, span, selected)
    if needs_pass:
        kept[-1:] = [f"pass  {kept[-1]}" if kept else "pass"]
    margin = document.indentation(span.line)
    return [_replace_lines(document, span.line, span.end_line, [margin + line for line in kept])]


def move(document: Document, rewrite: MoveStatements, leaving: Collection[Span]) -> list[TextEdit]:
    block, selected = _select(document, rewrite.span)
    span, anchor = _extent(document, selected), _extent(document, _select(document, rewrite.anchor)[1])
    if not (_has_own_lines(document, span) and _has_own_lines(document, anchor)):
        raise Unfixable("the statements share a line with others")
    first, margin = _first_comment_line(document, span.line), document.indentation(span.line)
    lines = _reindented(document, range(first, span.end_line + 1), selected, document.indentation(anchor.line))
    left = [f"{margin}pass"] if _empties(document, block, selected, leaving) else []
    return [_replace_lines(document, first, span.end_line, left), _insert_lines(document, anchor, lines, rewrite.after)]


def unwrap(document: Document, rewrite: UnwrapBlock) -> list[TextEdit]:
    node = document.code.statement(rewrite.span)
    if not isinstance(node, (ast.With, ast.AsyncWith)):
        raise Unfixable("not a `with` statement")
    span, body = document.span(node), _extent(document, node.body)
    if document.before(body).strip():
        return [document.edit(span.start, body.start, "")]
    margin = document.indentation(span.line)
    last_item = node.items[-1].optional_vars or node.items[-1].context_expr
    header_end = next(n for n in range(last_item.end_lineno or span.line, body.line) if _ends_header(document.line(n)))
    header = Span(span.path, *span.start, *document.line_end(header_end))
    comments = [margin + comment for comment in _comments(document, header, [node])]
    edits = [_replace_lines(document, span.line, header_end, comments)]
    # Line by line, so that each keeps its own ending.
    numbers = range(header_end + 1, body.end_line + 1)
    for number, line in zip(numbers, _reindented(document, numbers, node.body, margin), strict=True):
        if line != document.line(number):
            edits.append(document.edit((number, 0), document.line_end(number), line))
    return edits


def delete_decorator(document: Document, rewrite: DeleteDecorator) -> list[TextEdit]:
    span, node = rewrite.span, document.code.expression(rewrite.span)
    if node is None or document.before(span).strip(" \t\f(") != "@":
        raise Unfixable("not a decorator")
    margin = document.indentation(span.line)
    comments = [margin + comment for comment in _comments(document, span, [node])]
    return [_replace_lines(document, span.line, span.end_line, comments)]


def _select(document: Document, span: Span) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """The innermost block that holds the span, and those of its statements that the span touches."""
    for node in document.code.ancestry(span):
        for block in _blocks(node):
            touched = [each for each in block if _overlap(document.span(each), span)]
            if touched and _extent(document, touched).contains(span):
                return block, touched
    raise Unfixable("no statement there")


def _blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for holder in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        blocks = (getattr(holder, name, None) for name in ("body", "orelse", "finalbody"))
        yield from (block for block in blocks if isinstance(block, list) and block)


def _overlap(first: Span, second: Span) -> bool:
    return first.start <= second.end and second.start <= first.end


def _extent(document: Document, nodes: Sequence[ast.stmt]) -> Span:
    return document.span(nodes[0]).through(document.span(nodes[-1]))


def _empties(document: Document, block: list[ast.stmt], selected: list[ast.stmt], leaving: Collection[Span]) -> bool:
    """Returns whether the selected statements end a block that loses all it has."""
    if selected[-1] is not block[-1] or block is document.code.tree(document.path).body:
        return False
    gone = [node for span in leaving if span.path == document.path for node in _select(document, span)[1]]
    return all(node in gone for node in block)


def _has_own_lines(document: Document, span: Span) -> bool:
    return not document.before(span).strip() and bool(_ONLY_A_COMMENT.match(document.after(span)))


def _ends_header(line: str) -> bool:
    return bool(re.search(r":\s*(#.*)?$", line))


def _first_comment_line(document: Document, line: int) -> int:
    """The first of the comment lines that introduce this one. Cell markers and file headers introduce nothing."""
    comment = re.compile(rf"{document.indentation(line)}#(?!\s*%%|\s*In\[|!|.*coding[:=]|.*(?:\"\"\"|'''))")
    while comment.match(document.line(line - 1)):
        line -= 1
    return line


def _strings(document: Document, nodes: Sequence[ast.AST]) -> list[Span]:
    inner = (each for node in nodes for each in ast.walk(node) if isinstance(each, (ast.Constant, ast.JoinedStr)))
    return [document.span(each) for each in inner]


def _comments(document: Document, span: Span, nodes: Sequence[ast.AST]) -> list[str]:
    """The comments on the span's lines."""
    strings, comments = _strings(document, nodes), []
    for number in range(span.line, span.end_line + 1):
        line = document.line(number)
        for mark in re.finditer("#", line):
            position = number, len(line[: mark.start()].encode(errors="surrogatepass"))
            if not any(string.start <= position < string.end for string in strings):
                comments.append(line[mark.start() :])
                break
    return comments


def _reindented(document: Document, numbers: range, nodes: Sequence[ast.stmt], margin: str) -> list[str]:
    old = document.indentation(nodes[0].lineno)
    literal = {number for span in _strings(document, nodes) for number in range(span.line + 1, span.end_line + 1)}
    lines = ((n, document.line(n) if n in literal else document.line(n).lstrip("\f")) for n in numbers)
    return [
        margin + line[len(old) :] if line.strip() and line.startswith(old) and number not in literal else line
        for number, line in lines
    ]


def _indent_unit(document: Document, anchor: Span) -> str:
    """Returns one level of indentation, as the nearest block spells it."""
    for node in (*document.code.ancestry(anchor), *document.code.tree(document.path).body):
        if isinstance(node, ast.stmt) and (block := next(_blocks(node), None)):
            outer, inner = document.indentation(node.lineno), document.indentation(block[0].lineno)
            if inner.startswith(outer) and inner != outer:
                return inner[len(outer) :]
    return "    "


def _insert_lines(document: Document, anchor: Span, lines: list[str], after: bool) -> TextEdit:
    newline = document.newline(anchor.end_line if after else anchor.line)
    if after:  # Before the line's ending, which a last line lacks.
        end = document.line_end(anchor.end_line)
        return document.edit(end, end, "".join(newline + line for line in lines))
    start = _first_comment_line(document, anchor.line), 0
    return document.edit(start, start, "".join(line + newline for line in lines))


def _replace_lines(document: Document, first: int, last: int, lines: list[str]) -> TextEdit:
    if lines:
        return document.edit((first, 0), document.line_end(last), document.newline(first).join(lines))
    if document.lines[last - 1].endswith(("\n", "\r")):
        return document.edit((first, 0), (last + 1, 0), "")
    return document.edit(document.line_end(first - 1) if first > 1 else (1, 0), document.line_end(last), "")

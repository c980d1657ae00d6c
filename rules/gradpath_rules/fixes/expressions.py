"""Rewriting one expression."""

from __future__ import annotations

import ast
import re
import warnings
from collections import Counter

from gradpath_rules.fixes.document import Document, TextEdit, Unfixable
from gradpath_rules.rewrites import RenameAttribute, Reshape, SetKeyword
from gradpath_rules.span import Span

_PLACEHOLDER = re.compile(r"\{(\d+)\}")


def reshape(document: Document, rewrite: Reshape) -> list[TextEdit]:
    def fill(parts: list[str]) -> str:
        return _PLACEHOLDER.sub(lambda match: parts[int(match[1])], rewrite.template)

    bare = [document.text(part) for part in rewrite.parts]
    parts = [text if text.startswith("*") else f"({text})" for text in bare]
    meaning = _meaning(fill(parts))
    for index, text in enumerate(bare):
        attempt = [*parts[:index], text, *parts[index + 1 :]]
        if _meaning(fill(attempt)) == meaning:
            parts = attempt
    text = fill(parts)
    if _needs_parentheses(document, rewrite.span, text):
        text = f"({text})"
    return _replace(document, rewrite.span, text)


def rename_attribute(document: Document, rewrite: RenameAttribute) -> list[TextEdit]:
    node = document.code.expression(rewrite.span)
    attribute = node.func if isinstance(node, ast.Call) else node
    if not isinstance(attribute, ast.Attribute):
        raise Unfixable("not an attribute")
    line, column = Span.of(document.path, attribute).end
    name = f"{rewrite.name}()" if rewrite.call and attribute is node else rewrite.name
    return [document.edit((line, column - len(attribute.attr.encode())), (line, column), name)]


def set_keyword(document: Document, rewrite: SetKeyword) -> list[TextEdit]:
    from gradpath_rules.fixes.concrete import with_keyword

    return _replace(document, rewrite.span, with_keyword(document.text(rewrite.span), rewrite.keyword, rewrite.value))


def _replace(document: Document, span: Span, text: str) -> list[TextEdit]:
    """Replace an expression. The comments that go with the old text move to lines above its statement."""
    edits = [TextEdit(span, text)]
    old = document.text(span)
    if old.count("#") > text.count("#") and (statement := document.code.statement(span)):
        from gradpath_rules.fixes.concrete import comments_in

        line = document.span(statement).line
        lost = Counter(comments_in(old)) - Counter(comments_in(text))
        above = "".join(document.indentation(line) + comment + document.newline(line) for comment in lost.elements())
        edits.insert(0, document.edit((line, 0), (line, 0), above))
    return edits


def _needs_parentheses(document: Document, span: Span, text: str) -> bool:
    enclosing = [node for node in document.code.ancestry(span) if isinstance(node, ast.expr)]
    whole = Span.of(span.path, enclosing[-1]) if enclosing else span
    before, after = document.between(whole.start, span.start), document.between(span.end, whole.end)
    if _meaning(before + text + after) != _meaning(f"{before}({text}){after}"):
        return True
    # A line break needs brackets round it, and an unbracketed tuple or `:=` is not allowed in every statement.
    in_brackets = document.before(whole).rstrip().endswith("(") or _parse(document.text(whole)) is None
    return not in_brackets and (
        _parse(before + text + after) is None or (whole == span and _meaning(f"[{text}]") != _meaning(f"[({text})]"))
    )


def _meaning(expression: str) -> str | None:
    tree = _parse(f"({expression}\n)")
    return ast.dump(tree) if tree else None


def _parse(expression: str) -> ast.Expression | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(expression.encode(errors="replace").decode(), mode="eval")
    except SyntaxError:
        return None

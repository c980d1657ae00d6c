"""Turning rewrites into text edits."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, pairwise

from gradpath_rules import rewrites
from gradpath_rules.fixes import expressions, statements
from gradpath_rules.fixes.document import Document, ParserMissing, TextEdit, Unfixable
from gradpath_rules.fixes.prompting import Transcript, has_prompts
from gradpath_rules.span import Span
from gradpath_rules.syntax import Parsed

_NO_PARSER = (
    "This fix needs libcst, which is not available for this Python. To get it back, install gradpath with pip "
    "into a Python that libcst supports, and run gradpath on that one."
)


def text_edits(fix: Sequence[rewrites.Rewrite], read: Callable[[str], Parsed | None]) -> list[TextEdit]:
    """The edits that make one fix, in source order. Raises `Unfixable` if they cannot all be made."""
    leaving = [each.span for each in fix if isinstance(each, (rewrites.DeleteStatement, rewrites.MoveStatements))]
    documents: dict[str, Document] = {}
    edits: list[TextEdit] = []
    for rewrite in fix:
        path = rewrite.span.path
        if path not in documents:
            if (parsed := read(path)) is None:
                raise Unfixable(f"{path} cannot be read")
            document = Document(path, parsed)
            documents[path] = Transcript(path, parsed) if has_prompts(document) else document
        try:
            edits += _edits(documents[path], rewrite, leaving)
        except ImportError as error:
            raise ParserMissing(_NO_PARSER) from error
    if overlap(edits):
        raise Unfixable("its edits overlap")
    finished: list[TextEdit] = []
    for path, own in groupby(in_order(edits), key=lambda edit: edit.span.path):
        document, its_edits = documents[path], list(own)
        finished += document.with_prompts(its_edits) if isinstance(document, Transcript) else its_edits
    return finished


def in_order(edits: Iterable[TextEdit]) -> list[TextEdit]:
    """The edits in source order.

    Insertions at one position keep their order, and precede a replacement that starts there.
    """
    return sorted(edits, key=lambda edit: edit.span)


def overlap(edits: Iterable[TextEdit]) -> bool:
    spans = sorted(edit.span for edit in edits)
    return any(first.path == second.path and second.start < first.end for first, second in pairwise(spans))


def _edits(document: Document, rewrite: rewrites.Rewrite, leaving: list[Span]) -> list[TextEdit]:
    match rewrite:
        case rewrites.Replace():
            return [TextEdit(rewrite.span, re.sub(r"\r?\n", document.newline(rewrite.span.line), rewrite.text))]
        case rewrites.Reshape():
            return expressions.reshape(document, rewrite)
        case rewrites.RenameAttribute():
            return expressions.rename_attribute(document, rewrite)
        case rewrites.SetKeyword():
            return expressions.set_keyword(document, rewrite)
        case rewrites.InsertStatement():
            return statements.insert(document, rewrite)
        case rewrites.DeleteStatement():
            return statements.delete(document, rewrite, leaving)
        case rewrites.MoveStatements():
            return statements.move(document, rewrite, leaving)
        case rewrites.UnwrapBlock():
            return statements.unwrap(document, rewrite)
        case rewrites.DeleteDecorator():
            return statements.delete_decorator(document, rewrite)
    raise TypeError(f"no edits are defined for {type(rewrite).__name__}")

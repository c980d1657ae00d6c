"""Describing new file contents to the client as the smallest edits."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence

from lsprotocol import types

from gradpath.lsp.server import Server
from gradpath.lsp.wire.positions import Positions
from gradpath.lsp.workspace.actions import Changes
from gradpath.source.file import Content
from gradpath.source.lines import common_length, split_lines

_UNSAFE = "unsafe"
_PREVIEW_NEEDS = ("document_changes", "change_annotation_support")


def client_previews(server: Server) -> bool:
    """Returns whether the client can be made to show an edit and ask, before it applies it."""
    supports = (server.client_supports(f"workspace.workspace_edit.{each}") for each in _PREVIEW_NEEDS)
    return all(supports)


def workspace_edit(server: Server, changes: Changes, needs_preview: bool = False) -> types.WorkspaceEdit:
    edits = {
        server.files.part(path, cell): list(_text_edits(split_lines(before), split_lines(after), server.positions))
        for path, (old, new) in changes.items()
        for cell, (before, after) in enumerate(zip(_texts(old), _texts(new), strict=True), 1)
        if before != after
    }
    if not server.client_supports("workspace.workspace_edit.document_changes"):
        return types.WorkspaceEdit(changes={part.uri: each for part, each in edits.items()})
    note = types.ChangeAnnotation("Fixes that change what the program computes", needs_confirmation=True)
    return types.WorkspaceEdit(
        document_changes=[
            types.TextDocumentEdit(
                types.OptionalVersionedTextDocumentIdentifier(part.uri, part.version),
                [types.AnnotatedTextEdit(_UNSAFE, edit.range, edit.new_text) for edit in own] if needs_preview else own,
            )
            for part, own in edits.items()
        ],
        change_annotations={_UNSAFE: note} if needs_preview else None,
    )


def _texts(content: Content) -> tuple[str, ...]:
    return (content,) if isinstance(content, str) else content


def _text_edits(old: list[str], new: list[str], positions: Positions) -> Iterator[types.TextEdit]:
    head, tail = _shared_ends(old, new)  # difflib is slow on long files.
    matcher = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for kind, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        if kind != "equal":
            before, after = old[head + old_start : head + old_stop], new[head + new_start : head + new_stop]
            yield _narrowed(head + old_start, "".join(before), "".join(after), positions)


def _narrowed(line: int, old: str, new: str, positions: Positions) -> types.TextEdit:
    """An edit of only what differs, so that the cursor and the marks of other tools stay where they are."""

    def position(offset: int) -> types.Position:
        lines = split_lines(f"{old[:offset]}|")
        return types.Position(line + len(lines) - 1, positions.width(lines[-1][:-1]))

    head, tail = _shared_ends(old, new)
    # No position lies between a carriage return and its line feed.
    head -= old[:head].endswith("\r")
    tail -= old[: len(old) - tail].endswith("\r") and old[len(old) - tail :].startswith("\n")
    return types.TextEdit(types.Range(position(head), position(len(old) - tail)), new[head : len(new) - tail])


def _shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    head = common_length(old, new)
    return head, common_length(old[head:][::-1], new[head:][::-1])

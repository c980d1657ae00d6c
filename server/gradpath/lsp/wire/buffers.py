"""pygls's copy of the editor's text, with lines and positions as LSP defines them.

pygls also ends lines at form feeds and U+2028, clamps a position past the end of a line wrongly, and loses a cell that
one change closes and opens again.
"""

from __future__ import annotations

from collections.abc import Sequence

from lsprotocol import types
from pygls.workspace import TextDocument, Workspace

from gradpath.lsp.wire.positions import Positions
from gradpath.source.lines import split_lines


class Buffer(TextDocument):
    @property
    def lines(self) -> Sequence[str]:
        return split_lines(self.source)

    def apply_change(self, change: types.TextDocumentContentChangeEvent) -> None:
        if isinstance(change, types.TextDocumentContentChangePartial):
            positions, lines = Positions(self.position_codec.encoding), self.lines
            start, end = sorted(positions.offset(lines, each) for each in (change.range.start, change.range.end))
            text = self.source[:start] + change.text + self.source[end:]
            change = types.TextDocumentContentChangeWholeDocument(text)
        super().apply_change(change)


class Buffers(Workspace):
    def _create_text_document(
        self, doc_uri: str, source: str | None = None, version: int | None = None, language_id: str | None = None
    ) -> TextDocument:
        return Buffer(doc_uri, source, version, language_id, position_codec=self.position_codec)

    def update_notebook_document(self, params: types.DidChangeNotebookDocumentParams) -> None:
        cells = params.change.cells or types.NotebookDocumentCellChanges()
        if structure := cells.structure:
            opened = {each.uri for each in structure.did_open or ()}
            structure.did_close = [each for each in structure.did_close or () if each.uri not in opened]
        super().update_notebook_document(params)
        for text in cells.text_content or ():  # The version moves even if the list of changes is empty.
            self.get_text_document(text.document.uri).version = text.document.version

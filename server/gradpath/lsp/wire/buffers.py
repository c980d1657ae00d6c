"""pygls's copy of the editor's text, with lines and positions as LSP defines them.

pygls also ends lines at form feeds and U+2028, clamps a position past the end of a line wrongly, and loses a cell that
one change closes and opens again.
"""

from __future__ import annotations

from urllib.parse import unquote

from lsprotocol import types
from pygls.workspace import Workspace

from gradpath.lsp.wire.positions import Positions
from gradpath.source.lines import split_lines


class Buffers(Workspace):
    def update_text_document(
        self, text_doc: types.VersionedTextDocumentIdentifier, change: types.TextDocumentContentChangeEvent
    ) -> None:
        if unquote(text_doc.uri) not in self.text_documents:
            return  # It was never opened.
        if isinstance(change, types.TextDocumentContentChangePartial):
            old = self.text_documents[unquote(text_doc.uri)].source
            positions, lines = Positions(self.position_encoding), split_lines(old)
            start, end = sorted(positions.offset(lines, each) for each in (change.range.start, change.range.end))
            change = types.TextDocumentContentChangeWholeDocument(old[:start] + change.text + old[end:])
        super().update_text_document(text_doc, change)

    def update_notebook_document(self, params: types.DidChangeNotebookDocumentParams) -> None:
        if self.get_notebook_document(notebook_uri=params.notebook_document.uri) is None:
            return  # It was never opened.
        cells = params.change.cells or types.NotebookDocumentCellChanges()
        if structure := cells.structure:
            opened = {each.uri for each in structure.did_open or ()}
            structure.did_close = [each for each in structure.did_close or () if each.uri not in opened]
        super().update_notebook_document(params)
        for text in cells.text_content or ():  # The version moves even if the list of changes is empty.
            self.get_text_document(text.document.uri).version = text.document.version

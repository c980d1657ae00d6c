"""Following the editor's scripts and notebooks. pygls has applied each change before these handlers run."""

from __future__ import annotations

from lsprotocol import types

from gradpath.lsp.server import Server
from gradpath.lsp.workspace.open_files import OpenFile, Part, path_of
from gradpath.source.file import Content


def register(server: Server) -> None:
    def script_changed(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
        document = server.workspace.get_text_document(params.text_document.uri)
        if document.version is not None:  # Otherwise it was never opened.
            part = Part(document.uri, params.text_document.version)
            _update(server, document.uri, document.source, (part,))

    def notebook_changed(params: types.DidOpenNotebookDocumentParams | types.DidChangeNotebookDocumentParams) -> None:
        if notebook := server.workspace.get_notebook_document(notebook_uri=params.notebook_document.uri):
            code = {cell.document for cell in notebook.cells if cell.kind == types.NotebookCellKind.Code}
            cells = [(cell.document, server.workspace.get_text_document(cell.document)) for cell in notebook.cells]
            # As on disk, a cell that is not Python is empty, and keeps its number.
            texts = tuple(cell.source if uri in code and cell.language_id == "python" else "" for uri, cell in cells)
            _update(server, notebook.uri, texts, tuple(Part(cell.uri, cell.version) for _, cell in cells))

    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(script_changed)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(script_changed)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)(notebook_changed)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)(notebook_changed)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def script_closed(params: types.DidCloseTextDocumentParams) -> None:
        _close(server, params.text_document.uri, is_notebook=False)

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)
    def notebook_closed(params: types.DidCloseNotebookDocumentParams) -> None:
        _close(server, params.notebook_document.uri, is_notebook=True)


def _update(server: Server, uri: str, content: Content, parts: tuple[Part, ...]) -> None:
    old = server.files.holding(uri)
    if old and old.is_notebook and isinstance(content, str):
        return  # A client that also syncs a notebook's cells as scripts.
    path = old.path if old else path_of(uri, server.folders.first.path)
    server.files.put(OpenFile(uri, path, content, parts))
    if old and old.content == content:  # Running a cell changes the notebook, but not its code.
        server.checks.announce()
    else:
        server.checks.text_changed(path)


def _close(server: Server, uri: str, is_notebook: bool) -> None:
    if (file := server.files.holding(uri)) and file.is_notebook == is_notebook:
        server.files.remove(file)
        server.checks.text_changed(file.path)

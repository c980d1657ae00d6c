import itertools

import pytest

from support.lens_client import hover, position, titles
from support.lsp_client import span
from support.programs import CELLS, DISCARDED, DISCARDED_FIXED, write

CAPABILITIES = {
    "notebookDocument": {"synchronization": {}},
    "textDocument": {"diagnostic": {}},
    "workspace": {"diagnostics": {"refreshSupport": True}},
}


class Notebook:
    def __init__(self, editor, *texts):
        self.editor, self.uri, self.versions = editor, editor.uri("work.ipynb"), itertools.count(1)
        self.cells = [f"vscode-notebook-cell://host%3A80/work.ipynb#W{index}%3D" for index in range(len(texts))]
        kinds = [(1, "markdown") if text.startswith("# ") else (2, "python") for text in texts]
        cells = [{"kind": kind, "document": uri} for uri, (kind, _) in zip(self.cells, kinds, strict=True)]
        items = [editor.item(uri, text, kind[1]) for uri, text, kind in zip(self.cells, texts, kinds, strict=True)]
        document = {"uri": self.uri, "notebookType": "jupyter-notebook", "version": 0, "cells": cells}
        editor.notify("notebookDocument/didOpen", {"notebookDocument": document, "cellTextDocuments": items})

    def change(self, **cells):
        document = {"uri": self.uri, "version": next(self.versions)}
        self.editor.notify("notebookDocument/didChange", {"notebookDocument": document, "change": {"cells": cells}})

    def type(self, index, text, where):
        document, changes = self.editor.edit(self.cells[index], text, where)
        self.change(textContent=[{"document": document, "changes": changes}])


@pytest.fixture
def editor(start):
    return start().initialize(CAPABILITIES, initializationOptions={"settings": {"unsafe-fixes": True}})


def test_flow_crosses_cells_and_a_fix_lands_in_its_cell(editor):
    selector = editor.capabilities["notebookDocumentSync"]["notebookSelector"]
    assert selector == [{"notebook": "jupyter-notebook"}, {"cells": [{"language": "python"}]}]
    _, setup, forward, backward = Notebook(editor, "# A title (", *CELLS).cells
    (found,) = editor.published(forward)
    assert (found["code"], found["range"]["start"]["line"]) == ("GP201", 1)
    assert {each["location"]["uri"] for each in found["relatedInformation"]} & {setup, backward}
    assert editor.codes(setup) == editor.codes(backward) == []
    assert editor.request("textDocument/diagnostic", {"textDocument": {"uri": forward}})["items"] == []

    actions = editor.actions(forward, found["range"])
    assert editor.result_of(actions["Remove `.data`"]) == {forward: CELLS[1].replace(".data", "")}
    assert editor.result_of(actions["Suppress GP201 on this line"]) == {forward: f"{CELLS[1]}  # noqa: GP201"}
    assert editor.actions(setup, found["range"]) == {}


def test_markdown_cells_count_and_get_no_lens(editor):
    title, setup, *_ = Notebook(editor, "# A title", CELLS[0], "# A heading", *CELLS[1:]).cells
    assert "on line 2 of cell 4" in hover(editor, setup, "w = ")
    assert (titles(editor, title), len(titles(editor, setup))) == ([], 1)


def test_editing_and_removing_cells_updates_the_others(editor):
    notebook = Notebook(editor, *CELLS)
    forward = notebook.cells[1]
    assert editor.codes(forward) == ["GP201"]
    notebook.type(2, "pass  # ", span(0, 0))
    editor.published(forward, ["GP202"])
    notebook.type(2, "", span(0, 0, 0, 8))
    editor.published(forward, ["GP201"])

    notebook.change(structure={"array": {"start": 1, "deleteCount": 1}, "didClose": [{"uri": forward}]})
    editor.until(lambda _: editor.diagnostics[forward]["diagnostics"] == [])
    added = "vscode-notebook-cell:/work.ipynb#new"
    array = {"start": 1, "deleteCount": 0, "cells": [{"kind": 2, "document": added}]}
    notebook.change(structure={"array": array, "didOpen": [editor.item(added, CELLS[1])]})
    assert editor.codes(added) == ["GP201"]

    closing = {"notebookDocument": {"uri": notebook.uri}, "cellTextDocuments": [{"uri": added}]}
    editor.notify("notebookDocument/didClose", closing)
    editor.until(lambda _: editor.diagnostics[added]["diagnostics"] == [])


def test_fix_all_is_for_one_cell_or_for_the_notebook(editor):
    other = DISCARDED.replace("gram", "other")
    first, second = Notebook(editor, DISCARDED, other).cells
    (own,) = editor.actions(first, span(0, 0), only=["source.fixAll"]).values()
    assert editor.result_of(own) == {first: DISCARDED_FIXED}
    (whole,) = editor.actions(first, span(0, 0), only=["notebook.source.fixAll"]).values()
    assert editor.result_of(whole) == {first: DISCARDED_FIXED, second: DISCARDED_FIXED.replace("gram", "other")}


def test_a_cell_that_one_change_closes_and_opens_again_is_kept(editor):
    notebook = Notebook(editor, "# Markdown at first", "pass")
    cell = notebook.cells[0]
    assert editor.codes(notebook.cells[1]) == []
    array = {"start": 0, "deleteCount": 1, "cells": [{"kind": 2, "document": cell}]}
    notebook.change(structure={"array": array, "didClose": [{"uri": cell}], "didOpen": [editor.item(cell, DISCARDED)]})
    assert editor.codes(cell) == ["GP101"]


def test_a_cells_version_moves_with_an_empty_change(editor):
    notebook = Notebook(editor, DISCARDED)
    (cell,) = notebook.cells
    editor.versions[cell] = 7
    notebook.change(textContent=[{"document": {"uri": cell, "version": 7}, "changes": []}])
    assert editor.codes(cell) == ["GP101"]


def test_a_position_past_a_cells_end_is_not_in_the_next_cell(editor):
    _, forward, backward = Notebook(editor, *CELLS).cells

    def hover(uri, where):
        return editor.request("textDocument/hover", {"textDocument": {"uri": uri}, "position": where})

    assert hover(backward, position(editor, backward, "loss"))["range"] == span(0, 0, 0, 4)
    assert hover(forward, {"line": 2, "character": 0}) is None


def test_the_notebook_itself_is_no_text_document(editor):
    params = {"textDocument": {"uri": Notebook(editor, *CELLS).uri}, "range": span(0, 0, 9, 0)}
    params |= {"position": {"line": 0, "character": 0}, "context": {"diagnostics": []}}
    methods = ("hover", "codeLens", "inlayHint", "codeAction")
    assert [editor.request(f"textDocument/{method}", params) for method in methods] == [None, [], [], []]


def test_saving_a_notebook_reads_the_disk_again(editor):
    assert editor.capabilities["notebookDocumentSync"]["save"] is True
    notebook = Notebook(editor, DISCARDED)
    assert editor.codes(notebook.cells[0]) == ["GP101"]
    write(editor.root, {"pyproject.toml": '[tool.gradpath]\nignore = ["GP101"]\n'})
    editor.notify("notebookDocument/didSave", {"notebookDocument": {"uri": notebook.uri}})
    assert editor.published(notebook.cells[0], []) == []


def test_a_message_numbers_cells_as_the_editor_does(editor):
    first = "import torch\nw = torch.ones(2, requires_grad=True)\ny = w.exp()\ny.sum().backward()"
    cells = Notebook(editor, first, "# Again", "z = y.mean()\nz.backward()").cells
    (found,) = editor.published(cells[0])
    assert "line 2 of cell 3" in found["message"]

import json

import pytest

from gradpath.source.notebook import NotebookError, read_cells, write_cells
from support.programs import notebook

MALFORMED = {
    "{": "invalid JSON",
    "[" * 100_000: "invalid JSON",
    "[]": "no list of cells",
    '{"worksheets": []}': "format 3",
    '{"nbformat": 3, "cells": []}': "format 3",
    '{"cells": [{"cell_type": "code", "code": "a = 1"}]}': "format 3 or older",
    '{"nbformat": 5, "cells": []}': "format 5",
    '{"cells": [1]}': "cell 1 is not an object",
    '{"cells": [{"cell_type": "code", "source": [1]}]}': "source of cell 1 is not text",
}


def test_cells_that_are_not_python_keep_their_numbers():
    assert read_cells(notebook("# Title", "a = 1\nb = 2")) == ("", "a = 1\nb = 2")
    julia = {**json.loads(notebook("a = 1")), "metadata": {"kernelspec": {"language": "julia"}}}
    assert read_cells(json.dumps(julia)) == ("",)
    assert read_cells("") == ()


@pytest.mark.parametrize(("text", "reason"), MALFORMED.items(), ids=range(len(MALFORMED)))
def test_a_malformed_notebook_is_refused_with_the_reason(text, reason):
    with pytest.raises(NotebookError, match=reason):
        read_cells(text)


@pytest.mark.parametrize("indent", [None, 1, 4, "\t"])
@pytest.mark.parametrize("new", ["a = 2", "a = 1\nb = 'é'\nc = 3"])
def test_writing_keeps_the_layout(indent, new):
    old = notebook("# Title", "a = 1", "keep()", indent=indent)
    assert write_cells(old, ("", new, "keep()")) == notebook("# Title", new, "keep()", indent=indent)


def test_writing_leaves_outputs_and_spellings_alone():
    old = '{"cells" :[{"outputs":[{"source":["x"],"n":1.50}],"cell_type":"code","source":["a \\u003c 1\\n","é"]}]}'
    assert write_cells(old, ("a < 1\né + 1",)) == old.replace('"é"', '"é + 1"')


def test_a_later_minor_version_may_add_fields_and_types_of_cell():
    cells = [{"cell_type": "slider", "metadata": {}}, {"cell_type": "code", "source": "a = 1", "code": 7}]
    assert read_cells(json.dumps({"nbformat": 4, "nbformat_minor": 9, "worksheets": [], "cells": cells})) == (
        "",
        "a = 1",
    )


def as_jupyter_writes(*cells):
    return json.dumps(json.loads(notebook(*cells)), indent=1, ensure_ascii=False) + "\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [("a = 1", ""), ("a = 1", "a = größe"), ("a = 1\n\f\nb = '\u2028'", "a = 2\n\f\nb = '\u2028'")],
)
def test_saving_in_jupyter_after_a_fix_changes_nothing_more(old, new):
    assert write_cells(as_jupyter_writes("größe = 1", old), ("größe = 1", new)) == as_jupyter_writes("größe = 1", new)


def test_an_empty_cell_can_be_written_to():
    assert read_cells(write_cells(notebook(""), ("a = 1\nb = 2",))) == ("a = 1\nb = 2",)

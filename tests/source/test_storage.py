import json
import os
import tracemalloc

import pytest

from gradpath.source import storage
from gradpath.source.storage import FileError, StoredFile
from support.programs import notebook

posix = pytest.mark.skipif(os.name != "posix", reason="needs links, modes or pipes")


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\x7fELF\0\0", "null bytes"),
        (b"# coding: klingon\n", "unknown encoding, 'klingon'"),
        (b"# coding: hex\n", "not valid hex text"),
        (b"x" * (storage.LARGEST_SOURCE + 1), "5,000,000 characters"),
        (b"1," * (storage.MOST_TOKENS // 2 + 1), "400,000 words"),
    ],
    ids=["binary", "unknown coding", "no text coding", "huge", "dense"],
)
def test_what_is_not_code_is_refused_with_the_reason(data, reason):
    with pytest.raises(FileError, match=reason):
        StoredFile.decode(data, is_notebook=False)


def test_text_that_the_encoding_cannot_hold_is_refused():
    with pytest.raises(FileError, match="cannot be saved as"):
        StoredFile.decode(b"# coding: latin-1\n", is_notebook=False).encode("# coding: latin-1\n损失 = 1\n")


@posix
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    with pytest.raises(FileError, match="not a regular file"):
        storage.load(str(tmp_path / "pipe.py"))


def test_outputs_take_no_memory(tmp_path):
    document = json.loads(notebook("a = 1", "b = 2"))
    document["cells"][0]["outputs"] = [{"data": {"image/png": "A" * 8_000_000}}, {"text": ['[1/9] "é🙂\\\n'] * 50_000}]
    (path := tmp_path / "work.ipynb").write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")
    tracemalloc.start()
    content, peak = storage.load(str(path)).content, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert content == ("a = 1", "b = 2")
    assert peak < 2_000_000


def test_an_error_after_outputs_names_its_line_in_the_file():
    with pytest.raises(FileError, match="invalid JSON in line 4"):
        StoredFile.decode(b'{"cells": [{"outputs": [\n1,\n2],\n<<<<<<< HEAD', is_notebook=True)

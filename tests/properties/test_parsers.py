"""Damaged input is read as far as it can be, or refused in plain words. What is sound is read as Python reads it."""

import ast
import json
import random
import warnings
from contextlib import suppress

import pytest

from corpus.programs import cases
from gradpath.check import check_file
from gradpath.project import Project
from gradpath.source import SourceFile, notebook_outputs
from gradpath.source.storage import FileError, StoredFile
from properties.seeds import seeds
from properties.slips import damaged
from source.test_outline import filled, is_faithful

TEXTS = [text for case in cases() for text in case.faulty.values()]
CODE = [
    *"()[]{}:,;.@#=*%!?`\\\"'\t\f\r\n\n \ufeff\u2028\udce9é",
    *('"""', "'''", "\\\n", "\n    ", "\n\t", 'f"{', "\r\n", "\n>>> ", "\n... ", "\n# %%\n", "\n%%time\n", "\n%time "),
    *(f"\n{margin}{word}" for margin in ("", "    ") for word in ("else:", "elif ", "try:", "except*", "finally:")),
    *("match x:\n case ", "async def ", "class ", "def ", "lambda ", "print ", "with ", "for ", "type ", "0777L"),
]
STRINGS = [*'[]{}"\\\n :,é🙂', '"outputs": [', '\\"', "outputs", "x" * 70]


def pythons_tree(text):
    with warnings.catch_warnings(), suppress(SyntaxError, ValueError):
        warnings.simplefilter("ignore")
        return ast.dump(ast.parse(text), include_attributes=True)


@pytest.mark.parametrize("seed", seeds(6))
def test_damaged_code_is_recovered_outlined_and_checked(seed):
    chance, project = random.Random(seed), Project(["/project"])
    for step in range(25):
        text = damaged(chance.choice(TEXTS), CODE, chance)
        source = SourceFile("/project/a.py", text)
        if due := pythons_tree(text):
            assert (ast.dump(source.tree, include_attributes=True), source.syntax_errors) == (due, []), repr(text)
            assert is_faithful(text), repr(text)
        for node in (node for tree in (source.tree, filled(source.outline)) for node in ast.walk(tree)):
            if isinstance(node, (ast.stmt, ast.expr)):
                assert 1 <= node.lineno <= node.end_lineno <= len(source.lines), repr(text)
        if step % 3 == 0:
            cut = chance.randint(0, len(text))
            path, content = ("/project/a.py", text) if step % 2 else ("/project/a.ipynb", (text[:cut], text[cut:]))
            project.set_buffers({path: content})
            result = check_file(path, project)[0]
            assert not [each.message for each in result.reports if each.code == "GP002"], repr(content)


def any_text(chance):
    return "".join(chance.choices(STRINGS, k=chance.randrange(6)))


def any_value(chance, depth=3):
    match chance.choice(["text", "number", "list", "object"] if depth else ["text", "number"]):
        case "text":
            return any_text(chance)
        case "number":
            return chance.choice([None, 1, -2.5e-7, float("inf")])
        case "list":
            return [any_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    keys = chance.choices(["source", "outputs", "cells", "widgets", any_text(chance)], k=chance.randrange(4))
    return {key: any_value(chance, depth - 1) for key in keys}


def any_notebook(chance):
    def cell():
        fields = {"cell_type": chance.choice(["code", "code", "raw"]), "metadata": {"tags": any_value(chance)}}
        source = any_text(chance)
        fields["source"] = chance.choice([source, source.splitlines(keepends=True)])
        fields[chance.choice(["outputs", "attachments"])] = any_value(chance)
        return dict(chance.sample(list(fields.items()), len(fields)))

    return {"cells": [cell() for _ in range(chance.randint(1, 4))], "metadata": {"widgets": any_value(chance)}}


@pytest.mark.parametrize("seed", seeds(4))
def test_a_notebook_is_read_as_json_reads_it_and_only_its_code_is_written(seed, monkeypatch):
    chance = random.Random(seed)
    for _ in range(60):
        monkeypatch.setattr(notebook_outputs, "_CHUNK", chance.choice([1, 2, 7, 100, 1 << 16]))
        document = any_notebook(chance)
        layout = {"indent": chance.choice([None, 1, "\t"]), "ensure_ascii": chance.random() < 0.5}
        text = json.dumps(document, **layout).replace("\n", chance.choice(["\n", "\r\n"]))
        stored = StoredFile.decode(text.encode(), is_notebook=True)
        code = [cell if cell["cell_type"] == "code" else {"source": ""} for cell in document["cells"]]
        assert stored.content == tuple("".join(cell["source"]) for cell in code), text
        assert stored.encode(stored.content) == text.encode()

        changed = tuple(old + any_text(chance) if old else "" for old in stored.content)
        written = json.loads(stored.encode(changed))
        for old, new, source in zip(document["cells"], written["cells"], changed, strict=True):
            if source:
                assert "".join(new["source"]) == source, text
                new["source"] = old["source"]
        assert written == document, text

        broken = damaged(text, STRINGS, chance).encode()
        with suppress(FileError):
            stored = StoredFile.decode(broken, is_notebook=True)
            assert stored.encode(stored.content) == broken
            changed = tuple(old and f"{old}#" for old in stored.content)
            assert StoredFile.decode(stored.encode(changed), is_notebook=True).content == changed, broken

"""An outline with all its bodies is the file's own tree, however the file is laid out."""

import ast
import random
from pathlib import Path

import pytest

from gradpath.source import SourceFile

LAYOUTS = {
    "methods": "class A:\n    def f(self):\n        x = 1\n\n# why\n        return x\n    # next\n    y = 2\n",
    "long header": "async def f(\n    a=(1, (2,)),  # )\n    b=g(),\n) -> int:  # note\n    return a\nf()\n",
    "one-liner before a block": "def f(): return 1\nif f():\n    x = 1\nclass A(B):\n    y = 2\n",
    "bracket in a default": "def f(a='('): return a\nif g(')'):\n    x = 1\n",
    "string at the margin": 'def f():\n    s = """\ndef g():\n    pass\n"""\n    return s\nx = 1\n',
    "strings round real code": 'def f():\n  s = """\ndef g():\n  """\n  x = 1\n  t = """\n"""\n',
    "bracket closed at the margin": "def f():\n    return [\n1]\nx = 1\n",
    "backslash": "def f():\n    return 1 + \\\n2\n",
    "tabs, CRLF and no last line end": "def f():\r\n\tx = 1\r\n\treturn x\r\ndef g():\r\n\treturn 2",
    "nested": "if x:\n    def f():\n        def g():\n            return 1\n        return g\n",
    "example in a docstring": '"""\ndef f():\n    return 1\n"""\ndef g():\n    return 2\n',
    "the placeholder's own name": "def f(): __omitted__\ndef g():\n    __omitted__\n",
    "broken body": "def f():\n    x = (\n    return x\ndef g():\n    return 1\n",
    "broken top level": "def f():\n    return 1\nx = = 1\n",
}


def dump(tree):
    for node in ast.walk(tree):
        if isinstance(node, (ast.stmt, ast.excepthandler)) and hasattr(node, "body"):
            node.end_col_offset = None  # A block that ends in a placeholder does not know it.
    return ast.dump(tree, include_attributes=True)


def filled(outline):
    functions = [node for node in ast.walk(outline.tree) if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))]
    for function in functions:
        function.body = outline.body_of(function)
    return outline.tree


def is_faithful(text):
    return dump(filled(SourceFile("a.py", text).outline)) == dump(SourceFile("a.py", text).tree)


@pytest.mark.parametrize("name", LAYOUTS)
def test_an_unusual_layout_is_read_as_python_reads_it(name):
    assert is_faithful(LAYOUTS[name])


def test_real_files_are_read_as_python_reads_them():
    paths = random.Random(0).sample(sorted((Path(__file__).parents[2] / "server").rglob("*.py")), 40)
    assert [path for path in paths if not is_faithful(path.read_text(encoding="utf-8"))] == []


def test_a_body_is_left_out_until_it_is_asked_for():
    outline = SourceFile("a.py", LAYOUTS["methods"]).outline
    assert "return" not in ast.unparse(outline.tree)
    assert ast.unparse(outline.body_of(outline.tree.body[0].body[0])[-1]) == "return x"

import ast
import random
from pathlib import Path

import pytest

from gradpath.source import SourceFile, Unparsed
from properties.seeds import seeds

BROKEN = {
    "open bracket": "x = f(1,\n",
    "open string": 'x = "abc\n',
    "open triple quote": 'x = """abc\n',
    "stray closer": "x = 1)\n",
    "half a line": "x = y.\n",
    "stray indent": "  x = 1\n",
    "no colon": "if x\n    y = 1\n",
    "no body": "for x in y:\n",
    "broken header": "def f(a, b\n    return a\n",
    "lone else": "else:\n    x = 1\n",
    "lone except": "except* E:\n    x = 1\n",
    "lone decorator": "@\n",
    "prose": "This is what I tried:\n",
    "conflict marker": "<<<<<<< HEAD\n",
    "deep brackets": "x = " + "(" * 5000 + ")" * 5000 + "\n",
}
DIALECTS = [
    "print 'loss', cut.data",
    "print >>log, cut.data",
    "raise ValueError, cut.data",
    "x = 10L + 0777 + `cut.data`",
    "if a <> cut.data: pass",
    "x.cuda(async=True).add(cut.data)",
    "def f[T](x: T): return cut.data",
    'print(f"{x["key"]}", cut.data)',
    'print(t"{x}", cut.data)',
]


def parse(text, previous=None):
    return SourceFile.parse("/file.py", text, previous)


def shape(source):
    return ast.dump(source.tree, include_attributes=True), source.syntax_errors, source.displayed


def text_of(source, name):
    (node,) = (each for each in ast.walk(source.tree) if isinstance(each, ast.Attribute) and each.attr == name)
    return source.line(node.lineno).encode()[node.col_offset : node.end_col_offset].decode()


@pytest.mark.parametrize("margin", ["", "    "], ids=["top level", "in a function"])
@pytest.mark.parametrize("broken", BROKEN.values(), ids=BROKEN)
def test_an_error_hides_nothing_around_it(broken, margin):
    body = "".join(margin + line for line in f"a.before\n{broken}b.after\n".splitlines(keepends=True))
    source = parse(f"def outer():\n{body}" if margin else body)
    assert source.syntax_errors
    assert (text_of(source, "before"), text_of(source, "after")) == ("a.before", "b.after")


@pytest.mark.parametrize("line", DIALECTS)
def test_other_pythons_are_read_in_their_own_columns(line):
    assert text_of(parse(f"{line}\n"), "data") == "cut.data"


def test_a_lost_statement_keeps_its_names():
    (lost,) = parse("loss = model(x) +* penalty.weight\n").tree.body
    assert isinstance(lost, Unparsed)
    assert lost.names == {"loss", "model", "x", "penalty"}


def test_nesting_past_pythons_limit_is_one_error():
    source = parse("".join(f"{' ' * depth}if x:\n" for depth in range(300)) + " " * 300 + "pass\nb.after\n")
    assert "indentation" in source.syntax_errors[0].message
    assert text_of(source, "after") == "b.after"


def test_cells_tolerate_magics_and_display_their_last_expression():
    source = parse("# %%\n%load_ext autoreload\n!ls\nx.first\n%time y.timed\nx.last\n# %%\nmodel?\nz = 1\n")
    assert source.syntax_errors == []
    assert source.displayed == {6}
    assert text_of(source, "timed") == "y.timed"
    assert parse("x.last\n").displayed == set()
    assert parse("!ls\n").syntax_errors


def test_a_notebook_is_its_cells_in_a_row():
    source = parse(("a = (", "", "%%bash\nif [ x ]", "b = 1\nb.shown"))
    assert [source.cell_of(problem.line) for problem in source.syntax_errors] == [(0, 1)]
    assert [source.cell_of(line) for line in source.displayed] == [(3, 2)]


def test_an_edit_keeps_the_nodes_of_the_other_functions():
    old = parse("def a():\n    pass\ndef b():\n    pass\ndef c():\n    x = 1\ndef d():\n    pass\n")
    new = parse(old.text.replace("x = 1", "x = 12"), old)
    assert [one is other for one, other in zip(old.tree.body, new.tree.body, strict=True)] == [True, True, False, True]


METHODS = "class A:\n" + "".join(f"    @mark\n    def {name}(self):\n        return 1\n\n" for name in "abcd")


@pytest.mark.parametrize(
    ("typed", "kept"),
    [("return 12", "abd"), ("return (1 +", "abd"), ("x = 1\n        return x", "ab"), ('return """', "")],
    ids=["valid", "broken", "a new line moves what follows", "a string may swallow what follows"],
)
def test_an_edit_keeps_the_nodes_of_the_other_methods(typed, kept):
    old = parse(METHODS)
    new = parse(METHODS.replace("c(self):\n        return 1", f"c(self):\n        {typed}"), old)
    assert shape(new) == shape(parse(new.text))
    assert "".join(each.name for each in old.tree.body[0].body if each in new.tree.body[0].body) == kept


@pytest.mark.parametrize("seed", seeds(4))
def test_parsing_after_random_edits_equals_parsing_afresh(seed):
    chance = random.Random(seed)
    original = METHODS if seed % 2 else (Path(__file__).parents[2] / "examples" / "style_transfer.py").read_text()
    snippets = ["", "\n", "(", ")", '"', '"""', "\\", "    ", "\t", ":", "else:", "@", "\r", "\f", "é", "# %%\n", ";"]
    snippets += [" ", "'", "#", "class B:\n", "    @other\n", "    if x:\n"]
    source = parse(original)
    for step in range(400):
        text = source.text if step % 10 else original
        start = chance.randrange(len(text))
        source = parse(text[:start] + chance.choice(snippets) + text[start + chance.choice([0, 1, 9]) :], source)
        assert shape(source) == shape(parse(source.text)), source.text

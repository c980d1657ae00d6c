"""Keeping a finding on its text through edits."""

import pytest

from gradpath.check import Place
from gradpath.lsp.workspace.checks.moving import moved


def marked(text, cell=None):
    """The text without its `«` and `»`, and the place between them if it has any."""
    plain = text.replace("«", "").replace("»", "")
    if "«" not in text:
        return plain, None
    start, end = (each.split("\n") for each in (text.partition("«")[0], text.replace("«", "").partition("»")[0]))
    first, last = (plain.split("\n")[len(each) - 1].rstrip("\r") for each in (start, end))
    return plain, Place("a.py", cell, len(start), len(start[-1]) + 1, len(end), len(end[-1]) + 1, first, last)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a\n«x.data»\n", "a\nb\n«x.data»\n"),
        ("a\r\nb\r\n«x.data»", "b\r\n«x.data»"),
        ("y = «x.data»\n", "y = x + «x.data»\n"),
        ("y = «x.data»\n", "y = «x.data» + x.data\n"),
        ("y = «x.data»\n", "é = f(«x.data», 1)\n"),
        ("a\nb\n«x.data»\nc\nd\n", "new\na\nb\n«x.data»\nc\nD\n"),
        ("f(«g(a,\n  b)»)\n", "\ny = f(«g(a,\n  b)»)  # why\n"),
        ("«x.data»\nx.data\n", "«x.data»\nx\n"),
        ("x.data\n«x.data»\n", "x.data\nx\n"),
        ("y = «x.data»\n", "y = x.dta\n"),
        ("«g(a,\n  b)»\n", "g(a,\n  c,\n  b)\n"),
        ("«x.data»\n", ""),
    ],
)
def test_a_place_follows_its_text_or_is_dropped(old, new):
    (before, place), (after, expected) = marked(old), marked(new)
    assert moved(place, before, after) == expected


def test_a_place_follows_its_cell():
    text, place = marked("«x.data»", cell=2)
    assert moved(place, ("a", text), ("a", f"\n{text}")) == marked("\n«x.data»", cell=2)[1]
    assert moved(place, ("a", text), ("b", text)) == place
    assert moved(place, ("a", text), ("new", "a", text)) == place._replace(cell=3)
    assert moved(place, ("a", text), (text, "a")) == place._replace(cell=1)
    assert moved(place, ("a", text), ("a",)) is None

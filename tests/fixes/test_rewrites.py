"""In each program, «» marks the span of the rewrite, and ⟦⟧ its part or anchor."""

import ast
import random
import re
import sys
from pathlib import Path

import pytest

from gradpath.source import SourceFile
from gradpath.source.changes import edited
from gradpath_rules import rewrites as r
from gradpath_rules.fixes.document import ParserMissing, Unfixable
from gradpath_rules.fixes.edits import text_edits
from gradpath_rules.span import Span

PATH = "/file.py"
MARKS = "«»⟦⟧"


def reshape(template):
    return lambda span, part: r.Reshape(span, template, (part,))


def keyword(name, value):
    return lambda span, _: r.SetKeyword(span, name, value)


def insert(text, after=True):
    return lambda span, _: r.InsertStatement(span, text, after)


def move(after):
    return lambda span, anchor: r.MoveStatements(span, anchor, after)


def plain(kind, *arguments):
    return lambda span, _: kind(span, *arguments)


DELETE, UNWRAP = plain(r.DeleteStatement), plain(r.UnwrapBlock)
CASES = [
    (reshape("{0}"), "y = «⟦x⟧.data» + 1  # why", "y = x + 1  # why"),
    (reshape("{0}"), "y = «wrap(⟦a + b⟧)» * 2", "y = (a + b) * 2"),
    (reshape("{0}"), "y = «wrap(⟦a + b⟧)»", "y = a + b"),
    (reshape("{0}"), "y = «wrap(⟦a +\n  b⟧)»", "y = (a +\n  b)"),
    (reshape("{0}"), "y = «wrap(  # why\n  ⟦a⟧)»", "# why\ny = a"),
    (reshape("{0}.clone()"), "é = «wrap(⟦a + b⟧)»", "é = (a + b).clone()"),
    (reshape("stack({0})"), "y = «tensor(⟦[a,  # one\n  b]⟧)»", "y = stack([a,  # one\n  b])"),
    (plain(r.RenameAttribute, "detach", True), "y = «x.data».sum()", "y = x.detach().sum()"),
    (plain(r.RenameAttribute, "div_"), "(«G\n  .div(n)»)", "(G\n  .div_(n))"),
    (keyword("keep", "True"), "«f()»", "f(keep=True)"),
    (keyword("keep", "True"), "«f(a, keep = False)»", "f(a, keep = True)"),
    (keyword("keep", "True"), "«f(a for a in b)»", "f((a for a in b), keep=True)"),
    (keyword("keep", "True"), "«f(\n  a,  # why\n)»", "f(\n  a,  # why\n  keep=True,\n)"),
    (keyword("keep", None), "«f(a, keep=True)»", "f(a)"),
    (insert("x.keep()"), "if a:\n\t«x = f()»  # why\nz", "if a:\n\tx = f()  # why\n\tx.keep()\nz"),
    (insert("x.keep()"), "«x = f()»", "x = f()\nx.keep()"),
    (insert("x.keep()"), "if a: «x = f()»; z", "if a: x = f(); x.keep(); z"),
    (insert("for p in q:\n\tp()", False), "if a:\n  # why\n  «z»", "if a:\n  for p in q:\n    p()\n  # why\n  z"),
    (DELETE, "a\n«b»\nc", "a\nc"),
    (DELETE, "a\n«b»", "a"),
    (DELETE, "a\n«b('#')»  # why\nc", "a\n# why\nc"),
    (DELETE, "if a:\n  «b»\nc", "if a:\n  pass\nc"),
    (DELETE, "«a»; b", "b"),
    (move(True), "if a:\n  # why\n  «b»\n⟦c⟧\nd", "if a:\n  pass\nc\n# why\nb\nd"),
    (move(False), "if a:\n  ⟦b⟧\n«c('''\n x''')»\nd", "if a:\n  c('''\n x''')\n  b\nd"),
    (UNWRAP, "«with a:  # why\n  b\n\n  if c:\n    d»\ne", "# why\nb\n\nif c:\n  d\ne"),
    (UNWRAP, "«with a: b»", "b"),
    (plain(r.DeleteDecorator), "@«a()»\n@b\ndef f(): ...", "@b\ndef f(): ..."),
]


def marked(text, opening, closing):
    def position(mark):
        lines = re.sub(f"[{MARKS}]", "", text[: text.index(mark)]).split("\n")
        return len(lines), len(lines[-1].encode())

    return Span(PATH, *position(opening), *position(closing)) if opening in text else None


def applied(text, *rewrites):
    source = SourceFile.parse(PATH, text)
    return edited(source, text_edits(rewrites, lambda _: source))


def rewritten(make, program):
    return applied(re.sub(f"[{MARKS}]", "", program), make(marked(program, *MARKS[:2]), marked(program, *MARKS[2:])))


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize(("make", "before", "after"), CASES, ids=[ascii(case[1]) for case in CASES])
def test_a_rewrite_keeps_comments_and_layout(make, before, after, newline):
    before, after = (f"first\n{text}".replace("\n", newline) for text in (before, after))
    assert rewritten(make, before) == after


def test_what_cannot_be_rewritten_is_refused():
    with pytest.raises(Unfixable, match="share a line"):
        rewritten(move(True), "«a»; b\n⟦c⟧")
    with pytest.raises(Unfixable, match="overlap"):
        applied("abc", r.Replace(Span(PATH, 1, 0, 1, 2), "x"), r.Replace(Span(PATH, 1, 1, 1, 3), "y"))


def test_without_libcst_the_message_says_how_to_get_fixes_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "gradpath_rules.fixes.concrete", None)
    with pytest.raises(ParserMissing, match="install gradpath with pip"):
        rewritten(keyword("keep", "True"), "«f()»")


def test_deleting_the_end_of_a_cell_leaves_the_next_cell_alone():
    source = SourceFile.parse(PATH, ("a\nb", "c"))
    edits = text_edits([r.DeleteStatement(Span(PATH, 2, 0, 2, 1))], lambda _: source)
    assert edited(source, edits) == ("a", "c")


def random_rewrite(node, chance):
    span = Span.of(PATH, node)
    if isinstance(node, ast.Call):
        parts = [each for each in node.args if not isinstance(each, (ast.Starred, ast.GeneratorExp))]
        if parts and chance.random() < 0.7:
            return r.Reshape(span, chance.choice(["{0}", "{0}.clone()", "-{0}"]), (Span.of(PATH, parts[0]),))
        return r.SetKeyword(span, "keep", "True")
    if isinstance(node, ast.With):
        return r.UnwrapBlock(span)
    return chance.choice([r.DeleteStatement(span), r.InsertStatement(span, "added()", chance.random() < 0.5)])


def test_any_rewrite_of_real_code_parses_and_keeps_its_comments():
    text, chance = Path(random.__file__).read_text(encoding="utf-8"), random.Random(0)
    nodes = [each for each in ast.walk(ast.parse(text)) if isinstance(each, (ast.Call, ast.Assign, ast.With))]
    for node in chance.sample(nodes, 40):
        rewrite = random_rewrite(node, chance)
        result = applied(text, rewrite)
        assert result != text and not SourceFile.parse(PATH, result).syntax_errors, rewrite
        assert result.count("  # ") + result.count("\n# ") >= text.count("  # ") + text.count("\n# "), rewrite

import pytest

from gradpath.check import check_file
from gradpath.check.noqa import Suppressions, suppression_edit
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath.source.changes import edited
from gradpath_rules.span import Span

FIRST_LINE = Span("/a.py", 1, 0, 1, 1)


def covers(text):
    return Suppressions(SourceFile.parse("/a.py", text)).cover(FIRST_LINE, "GP101")


@pytest.mark.parametrize(
    "text",
    [
        "f()  # noqa",
        "f()  #NOQA:gp101",
        "f()  # type: ignore  # noqa: E501, GP101 on purpose",
        "f('''\n''')  # noqa: GP101",
        "f()\n# gradpath: noqa",
        "f()  # noqa: discarded-result",
        "f()  # noqa: E501 GP101--meant",
        "f()  # noqa: E501, rewrap,discarded-result on purpose",
        "f()\n# gradpath: noqa: discarded-result",
        "f()\n# gradpath: noqa: GP101, GP201",
    ],
)
def test_a_comment_suppresses(text):
    assert covers(text)


@pytest.mark.parametrize(
    "text",
    [
        "f()  # noqa: E501",
        "f()  # noqa: GP1011",
        "f('# noqa')",
        "f()  # noqa: rewrap",
        "f()  # noqa: E501 discarded-result is another matter",
        "f()\ng()  # noqa",
        "f()\n# gradpath: noqa: GP201",
        "f()\n# flake8: noqa",
    ],
)
def test_a_comment_about_something_else_does_not(text):
    assert not covers(text)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f('é')\r\n", "f('é')  # noqa: GP101\r\n"),
        ("f()  # noqa: rewrap", "f()  # noqa: rewrap, GP101"),
        ("f()  # why", "f()  # why  # noqa: GP101"),
        ("f()  # noqa: E501 long", "f()  # noqa: E501, GP101 long"),
        ("f('''\n''')", "f('''\n''')  # noqa: GP101"),
        ("f() + \\\n  1", "f() + \\\n  1  # noqa: GP101"),
    ],
)
def test_a_written_comment_works_and_leaves_the_code_alone(before, after):
    source = SourceFile.parse("/a.py", before)
    assert edited(source, [suppression_edit(source, 1, "GP101")]) == after
    assert covers(after)


@pytest.mark.parametrize(
    ("comment", "hints"),
    [
        ("noqa: E501, GP1O1", [("GP1O1", "GP101")]),
        ("noqa: GP101 GP1011", [("GP1011", "GP101")]),
        ("noqa: discard-result", [("discard-result", "discarded-result")]),
        ("gradpath: noqa: discard", [("discard", "discarded-result")]),
        ("noqa: gp101, rewrap, E501, line-too-long, GPU is needed", []),
        ("noqa", []),
    ],
)
def test_an_unknown_rule_gets_a_hint_unless_it_may_be_another_tools(tmp_path, comment, hints):
    (path := tmp_path / "a.py").write_text(f"é = '# noqa: GP999'  # {comment}\n", encoding="utf-8")
    reports = check_file(str(path), Project([tmp_path]))[0].reports
    assert {(each.code, each.severity.value) for each in reports} <= {("GP004", "hint")}
    marked = [each.place.first_text[each.place.column - 1 : each.place.end_column - 1] for each in reports]
    assert list(zip(marked, (each.message.split("`")[-2] for each in reports), strict=True)) == hints

"""Text that was pasted from Python's prompt is read, and repaired, as the code that it holds."""

import ast
import doctest
import textwrap

import pytest

from gradpath.source import SourceFile
from gradpath_rules.registry import all_rules
from support.judging import diagnose, fixed

SESSION = """\
Python 3.11.4 (main, Jul  5 2023, 13:45:01) [GCC 11.2.0] on linux
Type "help", "copyright", "credits" or "license" for more information.
>>> import torch
>>> w = torch.ones(2, 2, 2, requires_grad=True)
>>> w.div(2)
tensor([[[0.5, 0.5],
         ...,

        [[0.5, 0.5]]], grad_fn=<DivBackward0>)
>>> def cost(v):
...     return (v.data *
...             2).sum()
...
>>> cost(w).backward()
Traceback (most recent call last):
  File "<stdin>", line 1, in <module>
RuntimeError: it doesn't have a grad_fn
>>>
"""


def code_of(text):
    source = SourceFile("main.py", text)
    assert source.syntax_errors == []
    return ast.unparse(source.tree)


def typed(program):
    """The program as it looks once it has been typed in."""
    starts = {
        min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) for node in ast.parse(program).body
    }
    lines = enumerate(program.splitlines(), 1)
    return "".join(f"{'>>>' if number in starts else '...'} {line}\n" for number, line in lines if line)


@pytest.mark.parametrize("margin", ["", "    "])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_fault_is_marked_in_its_own_columns(margin, ending):
    text = textwrap.indent(SESSION.split("\n", 2)[2], margin).replace("\n", ending)
    (found,) = diagnose(text)
    assert text.splitlines()[found.span.line - 1][found.span.column : found.span.end_column] == "v.data"
    assert fixed(text, found.fixes[0]) == text.replace("v.data", "v")


def test_the_banner_and_the_output_are_not_code():
    assert code_of(SESSION).splitlines()[-1] == "cost(w).backward()"


def test_plain_code_may_come_before_and_after():
    text = "def f(x):\n    y = x\n\n    return y\n>>> f(1)\n1\n\nz = f(2)\nprint(z)\n"
    assert code_of(text) == "def f(x):\n    y = x\n    return y\nf(1)\nz = f(2)\nprint(z)"


def test_a_block_may_go_on_without_prompts():
    text = ">>> for i in (1,\n  2):\n    a = i\n    b = i\n\n>>> b\n2\n"
    assert code_of(text) == "for i in (1, 2):\n    a = i\n    b = i\nb"


@pytest.mark.parametrize("margin", ["", "    "])
def test_a_doctest_stays_a_string(margin):
    text = f'"""Usage:\n\n{margin}>>> torch.ones(1).div(2)\n{margin}... \n{margin}0.5\n"""\n...\n'
    assert code_of(text) == ast.unparse(ast.parse(text))


def test_a_cell_is_read_likewise():
    source = SourceFile("main.ipynb", (">>> x = 1\n>>> x\n1", "y = x"))
    assert ast.unparse(source.tree) == "x = 1\nx\ny = x"


def test_an_edit_reads_as_a_fresh_parse_does():
    edited = SESSION.replace("w.div(2)", "w.div(3)")
    source = SourceFile.parse("main.py", edited, SourceFile.parse("main.py", SESSION))
    assert ast.dump(source.tree, include_attributes=True) == ast.dump(
        SourceFile("main.py", edited).tree, include_attributes=True
    )


@pytest.mark.parametrize("rule", [rule for rule in all_rules().values() if rule.check], ids=lambda rule: rule.name)
def test_each_fix_does_what_it_does_without_prompts(rule):
    # Inside a block, the prompt does not show an expression's value.
    program = (
        "if True:\n" + textwrap.indent(rule.example.bad, "    ")
        if rule.code in ("GP101", "GP404")
        else rule.example.bad
    )
    plain, pasted = diagnose(program, hints=True), diagnose(typed(program), hints=True)
    assert [each.code for each in pasted] == [each.code for each in plain] != []
    for one, other in zip(plain, pasted, strict=True):
        for fix, same in zip(one.fixes, other.fixes, strict=True):
            repaired = fixed(typed(program), same)
            examples = doctest.DocTestParser().get_examples(repaired)
            assert ast.dump(ast.parse("".join(each.source for each in examples))) == ast.dump(
                ast.parse(fixed(program, fix))
            )
            assert code_of(repaired) == code_of(fixed(program, fix))

"""An edit that does not change what a program of the corpus does changes none of its findings.

Each property tries one program in `SHARE`, and `GRADPATH_TEST_EFFORT=8` tries them all, with more variables of each.
"""

import ast
import builtins
import random
import tempfile
from functools import cache
from pathlib import Path
from zlib import crc32

import pytest

from corpus.programs import cases, idioms, save
from gradpath.check import check_file, select_reports
from gradpath.check.deep_stack import DeepStack
from gradpath.project import Project
from properties.seeds import seeds

SHARE = 8
PROGRAMS = {
    **{case.name: case.faulty for case in cases()},
    **{f"{case.name}, repaired": case.repaired for case in cases()},
    **idioms(),
}
REMARKS = ("loss.backward() optimizer.zero_grad() optimizer.step() torch.optim.Adam(model.parameters())", "As before.")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

_STACK = DeepStack()


def programs(offset, suits=lambda tree: True, always=()):
    names = [name for name, files in PROGRAMS.items() if suits(ast.parse(files["main.py"]))]
    # By a hash of the name, so that a new program does not change which others are tried.
    chosen = [name for name in names if name in always or (crc32(name.encode()) + offset) % SHARE in seeds(1)]
    return pytest.mark.parametrize("name", chosen)


def tree_of(name):
    return ast.parse(PROGRAMS[name]["main.py"])


def reports(name, **texts):
    files = {**PROGRAMS[name], **{f"{stem}.py": text for stem, text in texts.items()}}
    with tempfile.TemporaryDirectory() as folder:
        project, paths = Project([folder]), save(files, Path(folder))
        results = _STACK.submit(lambda: [check_file(path, project)[0] for path in paths]).result()
        return select_reports(results, project.configuration, hints=False)


@cache
def original(name):
    """Printed from its tree, as every edited version is."""
    return reports(name, main=ast.unparse(tree_of(name)))


def by_line(found):
    return sorted((Path(each.place.path).name, each.place.line, each.code, each.severity.value) for each in found)


def by_text(found):
    return sorted((each.place.first_text.partition("  #")[0], each.code, each.severity.value) for each in found)


def variables(name):
    """The names that can be changed everywhere in `main.py` and nowhere else, those on a reported line first."""
    bound, fixed = set(), set(dir(builtins)) | {"self", "cls"}
    for node in ast.walk(tree_of(name)):
        match node:
            case ast.Name(id=word, ctx=ast.Store()) | ast.arg(arg=word):
                bound.add(word)
            case ast.keyword(arg=word) | ast.Constant(value=str(word)) | ast.FunctionDef(name=word):
                fixed.add(word)
            case ast.alias():
                fixed.add(node.asname or node.name)
            case ast.ClassDef():
                fields = (each for each in node.body if not isinstance(each, FUNCTIONS))
                fixed.update(each.id for field in fields for each in ast.walk(field) if isinstance(each, ast.Name))
    names = sorted(bound - fixed)
    random.Random(name).shuffle(names)
    lines = {each.place.line for each in original(name)}
    printed = ast.walk(ast.parse(ast.unparse(tree_of(name))))
    reported = {node.id for node in printed if isinstance(node, ast.Name) and node.lineno in lines}
    return sorted(names, key=lambda word: word not in reported)


def renamed(tree, old, new):
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=word) if word == old:
                node.id = new
            case ast.arg(arg=word) if word == old:
                node.arg = new
            case ast.FunctionDef(name=word) if word == old:
                node.name = new
            case ast.Global() | ast.Nonlocal():
                node.names = [new if word == old else word for word in node.names]
    return ast.unparse(tree)


NAMES_MATTER = (
    "curiosity-loss-only-reported",
    "function-calls-module-backward",
    "loss-wrapped-in-parameter",
    "relighting-uint8-cast",
    "temperature-loss-never-backpropagated",
)


@programs(0, always=NAMES_MATTER)
def test_renaming_a_variable(name):
    changes = {}
    for old in variables(name)[: None if name in NAMES_MATTER else len(seeds(2))]:
        for new in ("next_x", "ref_x", "thing"):
            found = by_line(reports(name, main=renamed(tree_of(name), old, new)))
            if found != by_line(original(name)):
                changes[f"{old} to {new}"] = found
    assert not changes, f"from {by_line(original(name))}: {changes}"


@programs(1)
def test_adding_comments_and_docstrings(name):
    for remark in REMARKS:
        tree = tree_of(name)
        for node in ast.walk(tree):
            if isinstance(node, (ast.Module, ast.ClassDef, *FUNCTIONS)) and ast.get_docstring(node) is None:
                node.body.insert(0, ast.Expr(ast.Constant(remark)))
        text = "".join(f"# {remark}\n{line}  # {remark}\n" for line in ast.unparse(tree).splitlines())
        assert by_text(reports(name, main=text)) == by_text(original(name))


def in_a_function(name, called):
    """The program with its statements in a function, which a guard calls."""
    tree = tree_of(name)
    if any(isinstance(each, ast.FunctionDef) and each.name == "main" for each in tree.body):
        return renamed(tree, "main", called)
    imports = [each for each in tree.body if isinstance(each, (ast.Import, ast.ImportFrom))]
    outer = ast.parse(f"def {called}(): pass\nif __name__ == '__main__': {called}()")
    outer.body[0].body = [each for each in tree.body if each not in imports]
    outer.body[:0] = imports
    return ast.unparse(outer)


@programs(2, lambda tree: not any(isinstance(node, ast.Global) for node in ast.walk(tree)))
def test_renaming_main(name):
    before, after = (by_line(reports(name, main=in_a_function(name, called))) for called in ("main", "go"))
    assert after == before


def movable(tree):
    """The top-level functions that use nothing of their file but its imports."""
    own = {each.name for each in tree.body if isinstance(each, (ast.ClassDef, *FUNCTIONS))}
    for statement in tree.body:
        if not isinstance(statement, (ast.ClassDef, *FUNCTIONS)):
            own |= _names(statement, ast.Store)
    for function in tree.body:
        if isinstance(function, FUNCTIONS) and not any(isinstance(node, ast.Global) for node in ast.walk(function)):
            local = _names(function, ast.Store) | {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
            if not (_names(function, ast.Load) - local | _names(function.args, ast.Load)) & own:
                yield function


def _names(tree, context):
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context)}


@programs(3, lambda tree: any(movable(tree)), always=["handwritten-sgd-sub"])
def test_moving_a_function_to_another_file(name):
    tree = tree_of(name)
    imports = [each for each in tree.body if isinstance(each, (ast.Import, ast.ImportFrom))]
    for function in movable(tree):
        link = ast.parse(f"from moved import {function.name}").body[0]
        main = ast.unparse(ast.Module([link if each is function else each for each in tree.body], []))
        moved = ast.unparse(ast.Module([*imports, function], []))
        assert by_text(reports(name, main=main, moved=moved)) == by_text(original(name)), function.name

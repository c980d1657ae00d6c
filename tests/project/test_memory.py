"""What a project keeps between checks is bounded, and forgetting changes no result."""

import gc
import weakref

from gradpath.check import check_file
from gradpath.check.deep_stack import DeepStack
from gradpath.project import Project
from gradpath.source import fragments
from support.programs import CALLER, HELPER, HELPER_FIXED, write

PADDING = "# " + "x" * 400_000 + "\n"


def check(project, path):
    return [report.code for report in check_file(str(path), project, whole=False)[0].reports]


def crowd_out(project, folder):
    for number in range(5):
        write(folder, {f"other{number}.py": PADDING})
        check(project, folder / f"other{number}.py")


def test_the_trees_of_files_that_were_used_long_ago_are_let_go(tmp_path):
    write(tmp_path, {"main.py": CALLER, "helper.py": HELPER})
    project = Project([tmp_path])
    assert check(project, tmp_path / "main.py") == ["GP201"]
    main, helper = str(tmp_path / "main.py"), str(tmp_path / "helper.py")
    trees = [weakref.ref(project.read(main).tree), weakref.ref(project.read(helper).outline.tree)]
    crowd_out(project, tmp_path)
    gc.collect()
    assert [tree() for tree in trees] == [None, None]
    assert check(project, tmp_path / "main.py") == ["GP201"]
    crowd_out(project, tmp_path)
    write(tmp_path, {"helper.py": HELPER_FIXED})
    assert check(project, tmp_path / "main.py") == []


def test_an_import_is_not_parsed_again_just_to_learn_that_it_is_unchanged(tmp_path, monkeypatch):
    write(tmp_path, {"main.py": CALLER, "helper.py": HELPER_FIXED})
    project, parsed, parse = Project([tmp_path]), [], fragments._parse
    check(project, tmp_path / "main.py")
    crowd_out(project, tmp_path)
    monkeypatch.setattr(fragments, "_parse", lambda text: parsed.append(text) or parse(text))
    check(project, tmp_path / "main.py")
    assert parsed == [CALLER]


def test_the_files_of_the_last_check_stay_however_large(tmp_path):
    write(tmp_path, {"main.py": CALLER, "helper.py": HELPER + PADDING * 5})
    project = Project([tmp_path])
    first, second = (check_file(str(tmp_path / "main.py"), project)[1].files for _ in range(2))
    assert first == second


def test_editing_leaves_no_old_version_behind(tmp_path):
    project, path, stack = Project([tmp_path]), str(tmp_path / "main.py"), DeepStack()
    versions = []

    def edit(number):
        project.set_buffers({path: f"def f(x):\n    return x * {number}\nprint(f(1))\n"})
        check(project, path)
        versions.append(weakref.ref(project.read(path)))

    for number in range(20):
        stack.submit(lambda number=number: edit(number))
    alive = stack.submit(lambda: [version() is not None for version in versions]).result()
    assert alive == [False] * 19 + [True]

import os

import pytest

from gradpath.project.configuration import Configuration
from gradpath.project.discovery import discover
from support.programs import write


def found(folder, *names):
    paths = discover([str(folder / name) for name in names or [""]], Configuration(), lambda *error: pytest.fail(error))
    return [os.path.relpath(path, folder).replace(os.sep, "/") for path in paths]


def test_environments_and_hidden_folders_are_passed_over(tmp_path):
    skipped = ["notes.txt", ".ipynb_checkpoints/a.ipynb", "env/pyvenv.cfg", "env/a.py", "node_modules/a.py"]
    write(tmp_path, dict.fromkeys(["a.py", "deep/b.ipynb", *skipped], ""))
    assert found(tmp_path) == ["a.py", "deep/b.ipynb"]


def test_gitignore_and_exclude_hold_except_for_named_paths(tmp_path):
    rules = {
        ".git/info/exclude": "private.py",
        ".gitignore": "build/\n*_gen.py\n!\n*[old-copy]*\n[[]--\n",
        "sub/.gitignore": "!kept_gen.py",
        "pyproject.toml": '[tool.gradpath]\nexclude = ["legacy"]',
    }
    code = ["a.py", "private.py", "build/b.py", "legacy/c.py", "sub/kept_gen.py", "sub/lost_gen.py"]
    write(tmp_path, rules | dict.fromkeys(code, ""))
    assert found(tmp_path) == ["a.py", "sub/kept_gen.py"]
    assert found(tmp_path, "sub") == ["sub/kept_gen.py"]
    assert found(tmp_path, "build", "legacy", "private.py") == ["build/b.py", "legacy/c.py", "private.py"]


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_links_make_no_loop_and_no_twin(tmp_path):
    write(tmp_path, {"sub/real.py": ""})
    (tmp_path / "sub" / "up").symlink_to(tmp_path)
    (tmp_path / "alias.py").symlink_to(tmp_path / "sub" / "real.py")
    assert found(tmp_path) == ["sub/real.py"]

import os
import sys

import pytest

from gradpath.check import check_file
from gradpath.project import Project
from gradpath.project.environment import Environment
from support.programs import HELPER, write

FILES = ["train.py", "tools/run.py", "tools/util.py", "util.py", "src/lib/__init__.py", "loose/part.py", "far/extra.py"]
PACKAGE = ["pkg/__init__.py", "pkg/a.py", "pkg/torch.py", "pkg/sub/__init__.py", "pkg/sub/b.py"]


@pytest.mark.parametrize(
    ("importer", "name", "level", "expected"),
    [
        ("train.py", "util", 0, "util.py"),
        ("tools/run.py", "util", 0, "tools/util.py"),
        ("tools/run.py", "pkg.sub.b", 0, "pkg/sub/b.py"),
        ("train.py", "lib", 0, "src/lib/__init__.py"),
        ("train.py", "loose.part", 0, "loose/part.py"),
        ("train.py", "extra", 0, "far/extra.py"),
        ("pkg/sub/b.py", "a", 2, "pkg/a.py"),
        ("pkg/sub/b.py", "", 1, "pkg/sub/__init__.py"),
        ("pkg/a.py", "torch", 0, None),
        ("train.py", "missing", 0, None),
    ],
)
def test_an_import_finds_the_file_that_python_would(tmp_path, importer, name, level, expected):
    write(tmp_path, dict.fromkeys(FILES + PACKAGE, "") | {"pyproject.toml": '[tool.gradpath]\nsource-roots = ["far"]'})
    found = Project([tmp_path]).find_module(name, level, str(tmp_path / importer))
    assert found == (expected and str(tmp_path / expected))


def test_a_buffer_stands_in_for_its_file_and_reads_are_recorded(tmp_path):
    write(tmp_path, {"a.py": "saved"})
    project, path, missing = Project([tmp_path]), str(tmp_path / "a.py"), str(tmp_path / "b.py")
    assert project.read(path) is project.read(path)
    project.set_buffers({path: "typed"})
    with project.recording() as used:
        assert project.read(path).text == "typed"
        assert project.read(missing) is None
    assert list(used.files) == [path, missing]
    project.set_buffers({})
    write(tmp_path, {"a.py": "saved again"})
    assert project.read(path).text == "saved again"


def test_an_interpreter_is_asked_for_its_search_path():
    assert os.path.dirname(os.path.dirname(pytest.__file__)) in Environment(sys.executable).search_path


def _used_by(tmp_path, main, files):
    write(
        tmp_path, {"main.py": f"import torch\n{main}\nsquash(torch.ones(1, requires_grad=True)).backward()\n", **files}
    )
    result, used = check_file(str(tmp_path / "main.py"), Project([tmp_path]))
    return result, {os.path.relpath(path, tmp_path).replace(os.sep, "/") for path in used.files}


def _zoo(size):
    stars = "".join(f"from .model{number} import *\n" for number in range(size))
    return {"zoo/__init__.py": stars, **{f"zoo/model{number}.py": "x = 1\n" for number in range(size)}}


def test_a_submodule_is_found_without_searching_all_the_packages_star_imports(tmp_path):
    result, used = _used_by(tmp_path, "from zoo import ops\nsquash = ops.squash", {**_zoo(200), "zoo/ops.py": HELPER})
    assert [report.code for report in result.reports] == ["GP201"]
    assert (len(used) < 50, result.truncated) == (True, ())


HIDDEN = {
    "by its own file": {"zoo/__init__.py": "from .squash import *\n", "zoo/squash.py": HELPER},
    "among many": {
        **_zoo(100),
        "zoo/__init__.py": "from .squash import *\n" + _zoo(100)["zoo/__init__.py"],
        "zoo/squash.py": HELPER,
    },
    "through another": {
        "zoo/__init__.py": "from .api import *\n",
        "zoo/api.py": "from .squash import squash\n",
        "zoo/squash.py": HELPER,
    },
    "a plain folder": {"zoo/__init__.py": "from .api import *\n", "zoo/api.py": HELPER, "zoo/squash/data.txt": ""},
}


@pytest.mark.parametrize("files", HIDDEN.values(), ids=HIDDEN)
def test_a_star_import_may_hide_a_submodule_behind_a_function(tmp_path, files):
    assert [report.code for report in _used_by(tmp_path, "from zoo import squash", files)[0].reports] == ["GP201"]


def test_a_search_through_star_imports_is_bounded_and_says_so(tmp_path):
    result, used = _used_by(tmp_path, "from zoo import squash", _zoo(1000))
    assert (result.reports, result.truncated) == ((), ("<module>",))
    assert len(used) < 500


def test_searching_the_same_star_imports_for_many_names_spends_no_more(tmp_path):
    uses = "len, abs, min, max, sum, int, str, list, dict, set, zip, map, any, all, range, print"
    result, _ = _used_by(tmp_path, f"from zoo import *\n{uses}", {**_zoo(50), "zoo/model0.py": HELPER})
    assert [report.code for report in result.reports] == ["GP201"]


def test_a_name_that_a_package_gains_replaces_its_submodule_at_once(tmp_path):
    write(tmp_path, {"zoo/squash.py": HELPER, "zoo/step.py": "from . import squash\ndef f(w):\n    return squash(w)\n"})
    write(tmp_path, {"zoo/__init__.py": ""})
    project, path = Project([tmp_path]), str(tmp_path / "zoo" / "__init__.py")
    text = "import torch\nfrom .step import f\ndef main():\n    f(torch.ones(1, requires_grad=True)).backward()\n"
    for added, codes in [("", []), ("from .squash import squash\n", ["GP201"])]:
        project.set_buffers({path: text + added})
        assert [report.code for report in check_file(path, project)[0].reports] == codes

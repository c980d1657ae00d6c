"""gradpath works when installed by pip into a new environment, away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from support.programs import UNWRAPPED

ROOT = Path(__file__).parents[2]
PROGRAM = "import torch\nG = torch.rand(3, 3)\nG.div(9)\nprint(G)\n"
WATCHED = """\
import gradpath, torch
body, head = torch.nn.Linear(2, 2), torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
with gradpath.watch(body, head) as run:
    head(body(torch.ones(2)).data).sum().backward()
    optimizer.step()
print(run.to_json()["verdict"], gradpath.__file__, sep="\\n")
"""


def run(*command, cwd, status=0):
    result = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def wheel(scratch):
    # `build` makes the wheel from the source distribution, so a file missing from either shows.
    run(sys.executable, "-m", "build", "--installer", "uv", "--outdir", scratch / "dist", ROOT, cwd=scratch)
    return next((scratch / "dist").glob("*.whl"))


def git_url(scratch):
    """A repository of the working tree, so that the test judges uncommitted work too."""
    copy = scratch / "repository"
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    run("git", *identity, "commit", "--message", "Snapshot", cwd=copy)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_gradpath_finds_and_fixes_a_fault(source, tmp_path):
    venv.create(tmp_path / "env", symlinks=sys.platform != "win32")
    commands = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    python, gradpath = shutil.which("python", path=commands), commands / "gradpath"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", source(tmp_path), cwd=tmp_path)
    run(python, "-c", "import torch", cwd=tmp_path, status=1)
    # The stubs are read as text, so no import would show that one is missing.
    stubs = {path.name for path in (ROOT / "server/gradpath/semantics/stubs").glob("*.py")}
    assert {path.name for path in (tmp_path / "env").glob("**/gradpath/semantics/stubs/*.py")} == stubs != set()
    (library,) = (tmp_path / "env").glob("[Ll]ib/**/picture/third_party/dagre.js")
    assert "Permission is hereby granted" in library.read_text() and "var dagre=" in library.read_text()
    assert (library.parents[1] / "web/page.html").is_file()
    assert (library.parents[3] / "py.typed").is_file()
    program = tmp_path / "model.py"
    program.write_text(PROGRAM)

    report = json.loads(run(gradpath, "check", "--output-format", "json", program, cwd=tmp_path, status=1))
    assert [(found["code"], found["start"]["line"]) for found in report] == [("GP101", 3)]

    run(gradpath, "check", "--fix", "--unsafe-fixes", program, cwd=tmp_path)
    assert program.read_text() == PROGRAM.replace("G.div", "G = G.div")
    assert "discarded-result" in run(gradpath, "rule", "GP101", cwd=tmp_path)
    if source is not wheel:  # Both give the same files, and each import of torch takes seconds.
        return

    program.write_text(UNWRAPPED)
    page = run(gradpath, "run", "--python", sys.executable, "--output-format", "html", program, cwd=tmp_path, status=1)
    assert "GP201" in page and "var dagre=" in page
    # A folder that a .pth file names lends its torch, but not its own .pth files, which lead to the checkout.
    (library.parents[4] / "torch.pth").write_text(sysconfig.get_path("purelib"))
    program.write_text(WATCHED)
    verdict, origin = run(python, program, cwd=tmp_path).splitlines()
    assert (verdict, Path(origin).parent) == ("faulty", library.parents[3])

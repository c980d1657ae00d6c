"""The benchmark of planted faults, on a tiny repository."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TRAIN = """\
import torch

model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(10):
    optimizer.zero_grad()
    loss = model(torch.ones(2)).sum()
    loss.backward()
    optimizer.step()
"""
DETACHED = ("loss-detached", "train.py", 7, [[37, 37, ".detach()"]], "train.py:7")
HARMLESS = ("harmless", "train.py", 7, [[37, 37, " * 2"]], "train.py:7 train.py:8")


def git(folder, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *settings, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def benchmark(*arguments):
    command = [sys.executable, "-m", "benchmarks.planted", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path / "clones" / "some+one"
    folder.mkdir(parents=True)
    (folder / "train.py").write_text(TRAIN)
    # Were the repository's code importable, this would stand in for the standard module.
    (folder / "argparse.py").write_text("raise SystemExit(3)\n")
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Train")
    return folder


@pytest.fixture
def run(clone, tmp_path):
    head = git(clone, "rev-parse", "HEAD").strip()

    def run(*plants, repo="some/one", commit=head, options=()):
        rows = ["repo\tcommit\tkind\tpath\tline\tedits\taccepted"]
        for kind, path, line, edits, accepted in plants:
            rows.append("\t".join([repo, commit, kind, path, str(line), json.dumps(edits), accepted]))
        (tmp_path / "plants.tsv").write_text("\n".join(rows))
        return benchmark(clone.parent, "--table", tmp_path / "plants.tsv", *options)

    return run


def printing(text):
    return ["--command", shlex.join([sys.executable, "-c", f"print({text})"])]


def report(code="GP201", severity="warning", first=7, last=7):
    alarm = {"code": code, "severity": severity, "path": "train.py", "start": {"line": first}, "end": {"line": last}}
    return repr(json.dumps([alarm]))


def test_one_plant_is_found_and_one_missed(run, clone):
    (clone / "train.py").write_text("the work tree is not read")
    done = run(DETACHED, HARMLESS)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert [line for line in lines if line.startswith("Missed")] == ["Missed: some/one train.py:7 harmless"]
    assert {"| loss-detached | 1 | 1 |", "| harmless | 0 | 1 |", "Found: 1 of 2 (50%)"} <= set(lines)
    assert lines[-1] == "Errors and warnings on untouched code: 0"


def test_an_old_warning_finds_nothing(run):
    done = run(DETACHED, options=printing(report()))
    assert "Found: 0 of 1" in done.stdout
    assert "on untouched code: 1" in done.stdout


@pytest.mark.parametrize(
    ("alarm", "found"),
    [
        ({"first": 6, "last": 8}, 1),
        ({"first": 8, "last": 8}, 0),
        ({"first": 1, "last": 9}, 0),
        ({"severity": "hint"}, 0),
        ({"code": "GP002"}, 0),
    ],
)
def test_which_new_alarms_count(run, alarm, found):
    done = run(DETACHED, options=printing(f"{report(**alarm)} if 'detach' in open('train.py').read() else []"))
    assert f"Found: {found} of 1" in done.stdout


def test_the_git_directory_may_be_one_level_down(run, clone):
    (clone / ".git").rename(clone / "repo")
    assert run(DETACHED, options=printing("[]")).returncode == 0


@pytest.mark.parametrize(
    ("path", "line", "edits", "reason"),
    [
        ("gone.py", 7, [[0, 0, " "]], "there is no such file"),
        ("train.py", 70, [[0, 0, " "]], "the file has 9 lines"),
        ("train.py", 8, [[37, 37, ".detach()"]], "columns 37 to 37 are outside the line"),
        ("train.py", 5, [[19, 19, ".detach()"]], "the edited file does not parse"),
    ],
)
def test_a_plant_that_does_not_match_its_line(run, path, line, edits, reason):
    done = run(("loss-detached", path, line, edits, "train.py:7"))
    assert done.returncode == 2
    assert re.match(rf"error: some/one {path}:{line} loss-detached does not match commit \w+: {reason}", done.stderr)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"repo": "other/one"}, "git clone https://github.com/other/one.git other+one"),
        ({"commit": "1" * 40}, f"{'1' * 40}` failed in"),
        ({"options": ["--only", "nobody"]}, "has 'nobody' in its name"),
        ({"options": ["--command", "no-such-checker"]}, "there is no program no-such-checker"),
        ({"options": printing("'words'")}, "its output is not a JSON report"),
    ],
)
def test_nothing_is_scored_after_an_error(run, change, message):
    done = run(DETACHED, **change)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("error: ") == 1
    assert message in done.stderr


def test_the_clones_of_the_real_table_are_listed():
    lines = benchmark("--list").stdout.splitlines()
    assert lines
    assert all(re.fullmatch(r"git clone https://github\.com/(\S+)/(\S+)\.git \1\+\2", line) for line in lines)

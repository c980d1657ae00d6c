import io
import os
import subprocess
import sys

import pytest

from gradpath import analysis
from gradpath.cli import terminal
from support.programs import CALLER, CELLS, DISCARDED, DISCARDED_FIXED, HELPER, LEGACY, UNWRAPPED, notebook


def test_the_status_tells_clean_from_faulty(gradpath):
    gradpath.write({"good.py": DISCARDED_FIXED, "bad.py": DISCARDED})
    status, out, err = gradpath("check", "good.py")
    assert (status, out.splitlines()[0], err) == (0, "Checked 1 file: no problems.", "")
    status, out, _ = gradpath("check")
    assert status == 1
    assert out.startswith("bad.py:5:5: warning GP101 ")
    assert "5 |     G.div(4)\n  |     ^^^^^^^^\n" in out
    assert "Checked 2 files: 1 warning." in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "missing.py: not checked: No such file"),
        (["--select", "GP1O1"], "did you mean `GP101`?"),
        (["--jobs", "0"], "above 0"),
        (["--python", "no/such/python"], "no Python interpreter at no/such/python"),
        (["--python", "true"], "does not answer as a Python 3 interpreter"),
        (["-", "model.py"], "together with other paths"),
        (["wrong"], "unknown key `selct`"),
    ],
)
def test_a_job_that_cannot_be_done_names_the_cause(gradpath, arguments, message):
    gradpath.write({"model.py": DISCARDED, "wrong/a.py": "", "wrong/pyproject.toml": "[tool.gradpath]\nselct = []"})
    status, _, err = gradpath("check", *arguments)
    assert status == 2
    assert message in err


def test_checking_nothing_is_a_warning(gradpath):
    status, out, err = gradpath("check", "--output-format", "json")
    assert (status, out) == (0, "[]\n")
    assert "no file was checked" in err


def test_an_unreadable_file_gets_one_line_and_the_rest_are_checked(gradpath):
    gradpath.write({"binary.py": b"\0\1", "broken.ipynb": "{", "model.py": DISCARDED})
    status, out, err = gradpath("check")
    assert status == 1
    assert "GP101" in out
    assert [line.split(": ")[2] for line in err.splitlines()] == ["binary.py", "broken.ipynb"]


def test_a_syntax_error_is_one_hint_named_in_the_summary(gradpath):
    gradpath.write({"model.py": "x = = 1\ny = = 2\n"})
    status, out, _ = gradpath("check")
    assert (status, out.count("hint GP001")) == (0, 1)
    assert "Syntax errors in model.py" in out


def test_an_internal_error_is_contained_and_not_cached(gradpath, monkeypatch):
    gradpath.write({"model.py": DISCARDED})
    with monkeypatch.context() as patch:
        patch.setattr(analysis, "diagnose_file", lambda *_: 1 / 0)
        assert "gradpath failed on part of model.py" in gradpath("check").out
    assert gradpath.codes() == ["GP101"]


def test_hints_show_only_when_selected_and_never_fail(gradpath):
    gradpath.write({"model.py": LEGACY})
    assert gradpath.codes() == []
    assert gradpath.codes("--select", "GP202") == ["GP202"]
    assert gradpath("check", "--select", "GP202").status == 0
    gradpath.write({"pyproject.toml": '[tool.gradpath]\nseverity.GP202 = "error"'})
    assert gradpath("check").status == 1


def test_rules_are_silenced_by_option_setting_and_comment(gradpath):
    gradpath.write({"model.py": DISCARDED + UNWRAPPED})
    assert gradpath.codes("--ignore", "GP101") == gradpath.codes("--select", "data-unwrap,GP102") == ["GP201"]
    gradpath.write({"model.py": DISCARDED.replace("(4)", "(4)  # noqa: GP101") + UNWRAPPED})
    assert gradpath.codes() == ["GP201"]
    gradpath.write({"pyproject.toml": '[tool.gradpath]\nexclude = ["model.py"]'})
    assert gradpath.codes() == gradpath.codes("--force-exclude", "model.py") == []
    assert gradpath.codes("model.py") == ["GP201"]


def test_a_cause_has_one_place_whichever_file_is_checked(gradpath):
    gradpath.write({"train.py": CALLER, "helper.py": HELPER})
    for named in (".", "train.py", "helper.py"):
        assert [(each["path"], each["start"]["line"]) for each in gradpath.found(named)] == [("helper.py", 2)]


def test_a_fix_changes_only_the_files_that_were_named(gradpath):
    gradpath.write({"train.py": CALLER, "helper.py": HELPER})
    gradpath("check", "--fix", "--unsafe-fixes", "train.py")
    assert gradpath.read("helper.py") == HELPER
    assert gradpath("check", "--fix", "--unsafe-fixes", "helper.py").status == 0
    assert (gradpath.read("helper.py"), gradpath.read("train.py")) == (HELPER.replace(".data", ""), CALLER)


def test_a_cause_in_an_excluded_file_shows_at_the_call(gradpath):
    settings = '[tool.gradpath]\nexclude = ["helper.py"]'
    gradpath.write({"train.py": CALLER, "helper.py": HELPER, "pyproject.toml": settings})
    (found,) = gradpath.found()
    assert (found["path"], found["start"]["line"], found["related"][0]["path"]) == ("train.py", 4, "helper.py")


def test_a_notebook_is_reported_by_cell(gradpath):
    gradpath.write({"work.ipynb": notebook("# Title", *CELLS)})
    assert [(each["code"], each["cell"], each["start"]["line"]) for each in gradpath.found()] == [("GP201", 3, 2)]
    assert gradpath("check", "--output-format", "concise").out.startswith("work.ipynb:cell 3:2:")


def test_standard_input_stands_in_for_the_named_file(gradpath):
    gradpath.write({"sub/helper.py": HELPER})
    assert "sub/helper.py:2:" in gradpath("check", "--stdin-filename", "sub/new.py", stdin=CALLER.encode()).out
    assert gradpath("check", "-", "--fix", "--unsafe-fixes", stdin=DISCARDED.encode())[:2] == (0, DISCARDED_FIXED)


def test_a_baseline_accepts_old_findings_wherever_they_move(gradpath):
    gradpath.write({"model.py": DISCARDED})
    assert gradpath("check", "--write-baseline")[:2] == (0, "gradpath-baseline.json accepts 1 finding.\n")
    gradpath.write({"model.py": "\n\n" + DISCARDED})
    assert (gradpath.codes(), gradpath.codes("--no-baseline")) == ([], ["GP101"])
    gradpath.write({"model.py": DISCARDED + DISCARDED.replace("gram", "copy")})
    assert gradpath.codes() == ["GP101"]
    gradpath.write({"gradpath-baseline.json": "<<<<<<< HEAD"})
    assert "not a baseline" in gradpath("check").err


def test_colour_obeys_the_environment(gradpath, monkeypatch):
    gradpath.write({"model.py": DISCARDED.replace("(4)", "(4)  # \x1b[2J")})
    assert "\x1b" not in gradpath("check").out
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[1m" in gradpath("check").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in gradpath("check").out


def test_a_terminal_gets_a_progress_bar(gradpath, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(terminal, "_FIRST_DRAW_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    gradpath.write({"a.py": "", "b.py": ""})
    gradpath("check")
    assert "] 1 of 2 files" in screen.getvalue()
    assert screen.getvalue().endswith(" \r")


def test_check_imports_nothing_heavy(gradpath):
    gradpath.write({"model.py": DISCARDED + UNWRAPPED})
    script = "import sys, gradpath.cli; gradpath.cli.main(['check']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "GP101" in loaded
    assert not {"torch", "jedi", "libcst", "pygls", "asyncio", "multiprocessing"} & set(loaded)


def test_rule_lists_and_explains(gradpath):
    assert "GP101  discarded-result" in gradpath("rule").out
    assert gradpath("rule", "gp101") == gradpath("rule", "discarded-result")
    assert gradpath("rule", "GP101").out.startswith("# GP101 discarded-result\n")
    assert gradpath("rule", "GP1O1")[::2] == (2, "gradpath: error: unknown rule `GP1O1`; did you mean `GP101`?\n")


def test_paths_may_stand_on_both_sides_of_an_option(gradpath):
    gradpath.write({"a.py": DISCARDED, "b.py": DISCARDED, "c.py": DISCARDED})
    assert [each["path"] for each in gradpath.found("a.py", "--no-cache", "b.py")] == ["a.py", "b.py"]
    assert "unrecognized arguments: --nocache" in gradpath("check", "a.py", "--nocache").err


@pytest.mark.parametrize(
    ("arguments", "start"),
    [(["--output-format", "github"], "::warning"), (["--diff", "--unsafe-fixes"], "--- "), (["-", "--fix"], DISCARDED)],
    ids=["report", "diff", "fixed input"],
)
def test_the_summary_comes_last_when_both_streams_share_a_pipe(gradpath, monkeypatch, arguments, start):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    gradpath.write({"model.py": DISCARDED})
    command = [sys.executable, "-m", "gradpath", "check", *arguments]
    done = subprocess.run(command, input=DISCARDED, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.stdout.startswith(start)
    assert done.stdout.endswith(".\n")


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_file_named_like_a_standard_module_is_checked_and_not_run(gradpath, jobs):
    names = ["argparse.py", "ast.py", "linecache.py", "pickle.py", "signal.py"]
    gradpath.write(dict.fromkeys(names, f"open('ran', 'w').close()\n{DISCARDED}"))
    command = [sys.executable, "-m", "gradpath", "check", "--jobs", jobs, "--output-format", "concise"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not os.path.exists("ran")
    assert done.stdout.count("GP101") == len(names)


def test_a_message_about_a_notebook_cites_the_cell(gradpath):
    first = "import torch\nnet = torch.nn.Linear(2, 2)\ny = net(torch.ones(2)).exp()\ny.sum().backward()"
    gradpath.write({"work.ipynb": notebook(first, "# Again", "z = y.mean()\nz.backward()")})
    assert "the backward call of line 2 of cell 3 raises" in gradpath("check").out


def test_a_baseline_of_the_first_release_still_counts(gradpath):
    baseline = '{"version": 1, "findings": [{"path": "a/b.py", "code": "GP101", "line": "G.div(4)", "count": 1}]}'
    gradpath.write({"a/b.py": DISCARDED + UNWRAPPED, "gradpath-baseline.json": baseline})
    assert gradpath.codes() == ["GP201"]

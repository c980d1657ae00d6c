"""`gradpath run`, as a user calls it."""

import json
import subprocess
import sys

from support.running import HEADER, PYTHON, write

SCRIPT = """
    import sys
    print("arguments", sys.argv[1:])
    größe = torch.ones(2, requires_grad=True); wurzel = torch.zeros(1, requires_grad=True)
    (wurzel.sqrt() + größe.sum()).backward()
    copy = größe.detach()

    def scaled(settings):
        return größe * settings(2)[0].factor
"""


def gradpath(folder, *arguments, program=SCRIPT):
    write(folder, "main.py", program, HEADER)
    command = [sys.executable, "-X", "utf8", "-m", "gradpath", "run", "--python", PYTHON, "--device", "cpu", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


def test_json_is_alone_on_standard_output(tmp_path):
    done = gradpath(tmp_path, "main.py", "--steps", "3", "--output-format", "json", "--", "--steps", "x", "--")
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (1, "arguments ['--steps', 'x', '--']\n")
    assert (report["status"], report["device"], report["verdict"]) == ("finished", "cpu", "faulty")
    assert [(cause["code"], cause["line"]) for cause in report["causes"]] == [("GP601", 5)]
    _, wurzel, copy = report["tensors"]
    expected = {"name": "wurzel", "path": "main.py", "line": 4, "column": 44, "shape": [1], "state": "nonfinite"}
    assert wurzel == wurzel | expected | {
        "grad_norm": None,
        "cause": {"path": "main.py", "cell": None, "line": 5, "column": 2},
    }
    assert copy["cause"] == {"path": "main.py", "cell": None, "line": 6, "column": 8}


def test_the_verdict_comes_first_then_the_causes_and_the_table(tmp_path):
    done = gradpath(tmp_path, "main.py", "--steps", "3", program=SCRIPT + "    scaled(None)\n")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 1
    assert lines[0] == "Faulty: 2 causes found." and "warning GP601" in lines[2]
    assert lines[lines.index("where tensor shape state norm cause") + 1] == "main.py:4 größe [2] gradient 1.41"
    assert any(line.startswith("main.py:9:") and "error GP003 TypeError" in line for line in lines)
    assert lines[-1].startswith("raised · 1 of 3 tensors got gradients, 1 got NaN or infinity · cpu")


def test_html_is_one_page(tmp_path):
    done = gradpath(tmp_path, "main.py", "--output-format", "html")
    assert done.stdout.startswith("<!DOCTYPE html>")
    assert '"states":{"nonfinite":' in done.stdout


def test_without_a_terminal_it_says_what_to_pass(tmp_path):
    done = gradpath(tmp_path, "main.py::scaled")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith("--call 'scaled(settings=...)'\n")


def test_wrong_options_are_named(tmp_path):
    for option, value in [("--steps", "0"), ("--timeout", "nan"), ("--device", "tpu"), ("--python", "nowhere")]:
        done = gradpath(tmp_path, "main.py", option, value)
        assert done.returncode == 2
        assert value in done.stderr.splitlines()[-1]


def test_a_module_is_run_as_python_would_run_it(tmp_path):
    write(tmp_path, "package/__init__.py", "")
    write(tmp_path, "package/parts.py", "\nnet = nn.Linear(2, 1)", HEADER)
    main = """
        import sys, torch
        from .parts import net
        print(__name__, __spec__.name, sys.argv[1:])
        net(torch.ones(2)).backward()
    """
    write(tmp_path, "package/__main__.py", main)
    done = gradpath(tmp_path, "--output-format", "json", "-m", "package", "--", "-m", "x")
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0, "__main__ package.__main__ ['-m', 'x']\n")
    assert (report["verdict"], report["tensors"][0]["name"]) == ("healthy", "net.weight")


def test_a_module_that_is_missing_is_named(tmp_path):
    done = gradpath(tmp_path, "-m", "json.trainer")
    assert (done.returncode, done.stdout) == (2, "")
    assert "there is no module `json.trainer`" in done.stderr


def test_a_run_that_saw_no_training_is_inconclusive(tmp_path):
    done = gradpath(tmp_path, "main.py", "--output-format", "json", program="\nscore = nn.Linear(2, 1)(torch.ones(2))")
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"], report["status"]) == (2, "inconclusive", "finished")
    assert report["notes"][-1].startswith("No training was seen: the program ended without calling backward. Give it")
    assert report["summary"].startswith("inconclusive · no training was seen")

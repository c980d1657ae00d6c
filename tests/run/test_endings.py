"""Every way for a run to end."""

import os
import signal
import subprocess
import sys
import time
import venv

import psutil
import pytest

from gradpath.runtime import Listener, RunError
from gradpath.runtime.launch.process import MOST_OUTPUT
from support.running import HEADER, PYTHON, run_file, run_program, write

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and file locks")

ONE_STEP = """
    weight = torch.ones(2, requires_grad=True)
    (weight * 2).sum().backward()
"""
# The grandchild holds a lock for as long as it lives.
FAMILY = (
    ONE_STEP
    + """
    import subprocess, sys, time
    hold = "import fcntl, time; f = open('lock', 'a'); fcntl.flock(f, fcntl.LOCK_EX); print('held'); time.sleep(600)"
    subprocess.Popen([sys.executable, "-c", hold], start_new_session=True)
    time.sleep(600)
"""
)


def assert_family_ends(folder):
    import fcntl

    with open(folder / "lock") as lock:
        for _ in range(600):
            try:
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.05)
    pytest.fail("the program's child is still running")


def test_a_long_script_stops_once_each_optimizer_has_stepped(tmp_path):
    program = """
        critic, generator = nn.Linear(2, 1), nn.Linear(2, 2)
        fast, slow = (torch.optim.SGD(net.parameters(), lr=0.1) for net in (critic, generator))
        forward = torch.compile(lambda: critic(generator(torch.ones(2))).sum(), fullgraph=True)
        try:
            for step in range(1, 10**9):
                print("step", step)
                for optimizer in [fast] if step % 5 else [fast, slow]:
                    optimizer.zero_grad()
                    forward().backward()
                    optimizer.step()
        finally:
            print("cleaning up")
    """
    ran = run_program(tmp_path, program)
    assert (ran.status, ran.output.splitlines()[-1], ran.faults) == ("stopped", "step 15", [])
    assert "3 steps of each optimizer" in ran.notes
    assert not ran.result.graph.complete


def test_an_error_in_backward_names_the_cut_and_keeps_the_results(tmp_path):
    program = """
        def train(weight):
            loss = weight.detach().sum()
            loss.backward()
    """
    ran = run_program(tmp_path, program + ONE_STEP.replace("    ", "        ") + "        train(weight)\n")
    (failure,) = (diagnostic for diagnostic in ran.result.diagnostics if diagnostic.code == "GP003")
    assert (ran.status, ran.text(failure.span)) == ("raised", "loss.backward()")
    assert failure.message.startswith("RuntimeError: element 0 of tensors does not require grad")
    assert [ran.text(related.span) for related in failure.related] == ["weight.detach()", "train(weight)"]
    assert (ran.state("weight"), ran.state("loss")) == ("gradient", "cut")
    assert "Traceback" in ran.output
    assert "probe" + os.sep + "observer" not in ran.output


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("input('Go on? ')", "the program asks for input"),
        ("raise SystemExit(4)", "exited with status 4"),
        ("import os; os._exit(3)", "exited with status 3"),
        pytest.param("import os; os.kill(os.getpid(), 9)", "killed by SIGKILL", marks=posix),
    ],
)
def test_an_abrupt_end_is_explained(tmp_path, ending, message):
    ran = run_program(tmp_path, f"{ONE_STEP}    {ending}\n")
    (failure,) = ran.result.diagnostics
    assert (ran.status, failure.code, ran.state("weight")) == ("raised", "GP003", "gradient")
    assert message in failure.message


def test_a_syntax_error_is_shown_on_its_line(tmp_path):
    ran = run_program(tmp_path, "\nx = 1\ny = = 2\n")
    assert ran.faults == [("GP003", "y = = 2")]


def test_a_flood_of_output_is_cut_off(tmp_path):
    ran = run_program(tmp_path, "\n    for _ in range(500): print('x' * 99_999)" + ONE_STEP)
    assert (len(ran.output), ran.state("weight")) == (MOST_OUTPUT, "gradient")
    assert "output was cut off" in ran.notes


@posix
def test_cancelling_ends_the_whole_family(tmp_path):
    printed, progress = [], []
    listener = Listener(progress.append, printed.append, lambda: "held" in "".join(printed) and len(progress) > 1)
    assert run_program(tmp_path, FAMILY, listener=listener).status == "cancelled"
    assert progress[0] == "importing torch"
    assert_family_ends(tmp_path)


@posix
def test_a_timeout_keeps_what_was_seen(tmp_path, monkeypatch):
    printed, clock = [], time.monotonic
    # The clock jumps once the program is stuck, so that the test neither waits nor races.
    late = type("Clock", (), {"monotonic": lambda: clock() + 1000 * ("held" in "".join(printed)), "sleep": time.sleep})
    monkeypatch.setattr("gradpath.runtime.launch.launcher.time", late)
    ran = run_program(tmp_path, FAMILY, listener=Listener(output=printed.append))
    assert (ran.status, ran.state("weight")) == ("timeout", "gradient")
    assert "timeout of 120 s" in ran.notes
    assert_family_ends(tmp_path)


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_nothing_outlives_gradpath(tmp_path, name):
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "gradpath", "run", write(tmp_path, "main.py", FAMILY, HEADER), "--python", PYTHON]
    environment = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE) as gradpath:
        assert b"held\n" in iter(gradpath.stderr.readline, b"")
        assert list(scratch.iterdir())
        family = psutil.Process(gradpath.pid).children(recursive=True)
        gradpath.send_signal(getattr(signal, name))
    assert_family_ends(tmp_path)
    psutil.wait_procs(family, 30)
    assert not list(scratch.iterdir())


def test_an_unusable_interpreter_or_file_is_named(tmp_path):
    venv.create(tmp_path / "bare", symlinks=sys.platform != "win32")
    bare = tmp_path / "bare" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    with pytest.raises(RunError, match=r"torch is not installed in .*bare"):
        run_program(tmp_path, "", python=str(bare))
    with pytest.raises(RunError, match=r"cannot run .*absent"):
        run_program(tmp_path, "", python=str(tmp_path / "absent"))
    with pytest.raises(RunError, match=r"missing\.py"):
        run_file(tmp_path, str(tmp_path / "missing.py"))

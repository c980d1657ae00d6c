"""Input past the stated limits is refused in plain words, by a process whose memory and CPU time are capped."""

import subprocess
import sys

import pytest

from support.programs import DISCARDED

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")

PAST_A_LIMIT = {
    "characters": ("x = 1\n" * 900_000, "the limit is 5,000,000 characters"),
    "tokens": ("x = 1\n" * 110_000, "the limit is 400,000 words"),
    "unclosed brackets": ("def f():\n" + " (\n" * 190_000, "the limit is 2,000 syntax errors"),
    "brackets": ("x = " + "(" * 50_000 + ")" * 50_000, "too many nested parentheses"),
    "blocks": ("".join(f"{' ' * depth}if x:\n" for depth in range(500)), "too many levels of indentation"),
    "operators": ("x = " + "-" * 50_000 + "y", "too deeply nested"),
    "operands": ("x = " + " and ".join(f"a{number}" for number in range(30_000)), "nested too deeply"),
}


def capped(*names):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, "-m", "gradpath", "check", "--jobs", "1", "--output-format", "concise", *names]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, preexec_fn=cap).stdout


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_it_is_refused_and_the_next_file_is_checked(gradpath, limit):
    text, reason = PAST_A_LIMIT[limit]
    gradpath.write({"a.py": f"{text}\n", "b.py": DISCARDED})
    output = capped("a.py", "b.py")
    assert reason in output
    assert "report" not in output
    assert "b.py:5:5: warning GP101" in output


def test_a_line_of_many_statements_is_checked(gradpath):
    gradpath.write({"a.py": DISCARDED + "a = 1; " * 50_000 + "\n"})
    assert "a.py:5:5: warning GP101" in capped("a.py")

"""A script that lacks arguments is asked for them, whatever parses its command line."""

import json
import subprocess
from pathlib import Path

from gradpath.runtime import probe
from support.running import PYTHON, needs, run_program, write


def wanted(folder, *scripts):
    files = [write(folder, f"script{number}.py", text, "import sys\n") for number, text in enumerate(scripts)]
    driver, loader = Path(__file__).parent / "programs/ask_each.py", Path(probe.__file__).with_name("__main__.py")
    output = subprocess.check_output([PYTHON, driver, loader, *files], cwd=folder, stderr=subprocess.DEVNULL)
    return json.loads(output.splitlines()[-1])


def test_a_script_that_reads_argv_itself(tmp_path):
    unpacks, checks, hands_on, has_a_bug, is_done = wanted(
        tmp_path,
        "_, data = sys.argv",
        "if len(sys.argv) < 2:\n    print('usage')\n    sys.exit()",
        "def main(words):\n    return words[0]\nmain(sys.argv[1:])",
        "def main(words):\n    return (1, 2)[2]\nmain(sys.argv[1:])",
        "def main(words): pass\nsys.exit(main(sys.argv))",
    )
    assert unpacks[0].startswith("The script stopped at `_, data = sys.argv` (ValueError")
    assert checks == ["The script stopped at `if len(sys.argv) < 2:`.", ""]
    assert "`return words[0]`" in hands_on[0]
    assert has_a_bug is is_done is None


@needs("click", "typer")
def test_click_and_typer_have_all_that_is_required_named(tmp_path):
    with_click = """
        import click
        @click.command()
        @click.option("-w", "--width", required=True)
        @click.option("--rate", default=0.1)
        @click.argument("data")
        def main(width, rate, data): pass
        main()
    """
    with_typer = "import typer\ndef main(data: str, width: int = typer.Option(...)): pass\ntyper.run(main)"
    first, second = wanted(tmp_path, with_click, with_typer)
    assert (first[1], second[1]) == ("--width WIDTH DATA", "DATA --width WIDTH")
    assert "Missing" in first[0]


@needs("hydra")
def test_hydra_names_a_missing_value_or_group_after_it_has_written_its_logs(tmp_path):
    write(tmp_path, "conf/value.yaml", "model: {width: '???'}", "")
    write(tmp_path, "conf/group.yaml", "defaults: [{model: '???'}]", "")
    write(tmp_path, "conf/model/small.yaml", "width: 2", "")
    script = """
        import hydra
        @hydra.main("conf", "{}", version_base=None)
        def main(cfg):
            return cfg.model.width
        main()
    """
    assert wanted(tmp_path, script.format("group"))[0][1] == "model=small"
    asked = run_program(tmp_path, script.format("value"), can_ask=True).result
    assert (asked.call, asked.notes[-1]) == (
        "model.width=WIDTH",
        "The script stopped: Missing mandatory value: model.width.",
    )

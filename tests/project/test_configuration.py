import re

import pytest

from gradpath.project.configuration import Configuration
from gradpath.project.settings import RunDefaults, SettingsError
from gradpath_rules.diagnostic import Severity
from support.programs import write

WRONG = {
    'selct = ["GP101"]': "unknown key `selct`; did you mean `select`?",
    'ignore = ["GP1O1"]': "`ignore`: unknown rule `GP1O1`; did you mean `GP101`?",
    'ignore = ["discard-result"]': "did you mean `discarded-result`?",
    'select = "GP101"': "`select`: expected a list of strings",
    'severity = { GP101 = "warn" }': "did you mean `warning`?",
    "unsafe-fixes = 1": "expected true or false",
    "run = { step = 1 }": "`run`: unknown key `step`; did you mean `steps`?",
    "run = { steps = 0 }": "above 0",
    'run = { device = "gpu" }': "expected auto, cpu, cuda",
    "select = [": "pyproject.toml",
}


def settings(folder, table, name="a.py", **options):
    write(folder, {"pyproject.toml": f"[tool.gradpath]\n{table}"})
    return Configuration(**options).settings(str(folder / name))


@pytest.mark.parametrize(("table", "message"), WRONG.items())
def test_a_wrong_setting_names_itself_and_the_nearest_right_one(tmp_path, table, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        settings(tmp_path, table)


def test_rules_are_chosen_by_code_prefix_name_and_file(tmp_path):
    chosen = settings(
        tmp_path, 'select = ["GP2", "discarded-result"]\nignore = ["gp202"]\nper-file-ignores."old/" = ["GP1"]'
    )
    codes = ["GP101", "GP102", "GP201", "GP202"]
    assert [code for code in codes if chosen.enables(code, str(tmp_path / "a.py"))] == ["GP101", "GP201"]
    assert [code for code in codes if chosen.enables(code, str(tmp_path / "old" / "a.py"))] == ["GP201"]


def test_the_longest_prefix_sets_the_severity(tmp_path):
    chosen = settings(tmp_path, 'severity = { GP201 = "error", GP2 = "hint" }')
    severities = [chosen.severity_of(code, Severity.WARNING).value for code in ("GP201", "GP203", "GP101")]
    assert severities == ["error", "hint", "warning"]


def test_the_nearest_table_governs(tmp_path):
    write(tmp_path, {"own/pyproject.toml": "[tool.gradpath]\nrun.steps = 5", "other/pyproject.toml": "[broken"})
    assert settings(tmp_path, "run.timeout = 9", "own/a.py").run == RunDefaults(steps=5)
    assert settings(tmp_path, "run.timeout = 9", "other/a.py").run == RunDefaults(timeout=9)


def test_the_command_line_overrides_the_file(tmp_path):
    chosen = settings(tmp_path, 'select = ["GP2"]\nignore = ["GP101"]', select=("GP101", "GP102"), ignore=("GP102",))
    assert [code for code in ("GP101", "GP102", "GP201") if chosen.enables(code, "")] == ["GP101"]


@pytest.mark.parametrize(("select", "enabled"), [(None, ["GP101", "GP201"]), (("GP202",), ["GP202"])])
def test_off_gives_way_to_a_longer_prefix_and_to_the_command_line(tmp_path, select, enabled):
    chosen = settings(tmp_path, 'severity = { GP2 = "off", GP201 = "error" }', select=select)
    assert [code for code in ("GP101", "GP201", "GP202") if chosen.enables(code, "")] == enabled

import runpy
from pathlib import Path

from gradpath_rules.registry import all_rules

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "rule_manual.py"))


def test_the_manual_is_what_the_rule_files_say():
    assert TOOL["MANUAL"].read_text(encoding="utf-8") == TOOL["manual"](), "run: python -m tools.rule_manual"


def test_no_two_rule_files_share_a_code_or_a_name():
    files = list((Path(__file__).parents[2] / "rules/gradpath_rules/checks").rglob("[!_]*.py"))
    assert len({rule.name for rule in all_rules().values()}) == len(files)

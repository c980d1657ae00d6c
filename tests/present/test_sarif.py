"""What SARIF 2.1.0 asks in its prose, which its schema cannot check."""

import json
import os
import re

from gradpath.present.formats import sarif
from support.programs import DISCARDED


def only_run(log):
    (run,) = json.loads(log)["runs"]
    return run


def test_a_region_holds_the_fault_by_the_logs_own_line_ends_and_columns(gradpath):
    text = "# one\r# two\u2028\r\n" + DISCARDED.replace("G.div", 'mood = "🙂"; G.div')
    gradpath.write({"model.py": "\ufeff" + text})
    run = only_run(gradpath("check", "--output-format", "sarif").out)
    (result,) = run["results"]
    region = result["locations"][0]["physicalLocation"]["region"]
    line = re.split("|".join(run["newlineSequences"]), text)[region["startLine"] - 1]
    assert run["columnKind"] == "unicodeCodePoints"
    assert line[region["startColumn"] - 1 : region["endColumn"] - 1] == "G.div(4)"


def test_a_result_leads_to_its_rule(gradpath):
    gradpath.write({"model.py": DISCARDED})
    run = only_run(gradpath("check", "--output-format", "sarif").out)
    (result,) = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "GP101"


def test_each_rule_is_described_in_plain_text_and_its_markdown_has_no_html():
    for rule in only_run(sarif.render([]))["tool"]["driver"]["rules"]:
        summary, full = rule["shortDescription"]["text"], rule["fullDescription"]["text"]
        assert full.startswith(summary)
        assert full.endswith(".")
        assert not re.search(r"(?m)^#|```|\|---", full + "\n" + rule["help"]["text"]), rule["id"]
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", rule["help"]["markdown"])
        assert not re.search(r"</?\w+.*?>", prose), rule["id"]


def test_the_root_folder_is_a_whole_file_uri(monkeypatch):
    monkeypatch.chdir(os.sep)
    assert re.fullmatch(r"file:///(\w:/)?", only_run(sarif.render([]))["originalUriBaseIds"]["SRCROOT"]["uri"])

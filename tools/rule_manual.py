"""Writes docs/rules.md from the rule files: `python -m tools.rule_manual`."""

import re
from pathlib import Path

from gradpath_rules.registry import all_rules
from gradpath_rules.rule import Rule

MANUAL = Path(__file__).parents[1] / "docs" / "rules.md"

_INTRODUCTION = """\
<!-- Written by `python -m tools.rule_manual`. Edit the rule's file instead. -->

# Rules

A cut is not a fault. gradpath reports one only with a witness of harm:

| Witness | Meaning |
|---|---|
| It raises | Backward meets a value with no graph, a freed graph or an overwritten tensor |
| A starved trainable | Something that is meant to learn reaches the loss only through cuts |
| A dead term | A whole term of the loss trains nothing that the next step updates |
| Wrong for every caller | Such as a result that is thrown away, or layers in a plain list |
| A broken protocol | `zero_grad`, `backward`, clipping and `step` are missing or out of order |
| A None is used | The `.grad` of a non-leaf, or the result of `backward()` |
| A measurement | A [run](run.md) sees a NaN, a dead layer, a loss that broadcasts or weights that do not move |

An **error** will raise. A **warning** runs, and silently does the wrong thing. A **hint** is harmless, and shows only
in the editor unless it is selected. `gradpath rule CODE` prints any page below. In each example, `-` marks the faulty
lines and `+` the repair; the tests run both versions, and every fix, on real torch.
"""


def _summary(rule: Rule) -> str:
    return f"{rule.summary} Runs only." if rule.check_run and not rule.check else rule.summary


def manual() -> str:
    rules = all_rules().values()
    rows = [f"| [{r.code}](#{r.code.lower()}-{r.name}) | {r.name} | {_summary(r)} |\n" for r in rules]
    pages = [re.sub(r"^#", "##", rule.page.replace("## Example\n\n", ""), count=1) for rule in rules]
    return "\n".join([_INTRODUCTION, "".join(["| Code | Name | Fault |\n", "|---|---|---|\n", *rows]), *pages])


if __name__ == "__main__":
    MANUAL.write_text(manual(), encoding="utf-8")

"""The verdict of a run, and what follows it."""

from __future__ import annotations

from gradpath.present.formats import text
from gradpath.present.runs.tables import tables
from gradpath.present.terminal import Palette, printable
from gradpath.runtime.results.judgement import Judgement
from gradpath.runtime.results.result import Verdict

_COLOURS = {Verdict.HEALTHY: "green", Verdict.FAULTY: "red", Verdict.INCONCLUSIVE: "yellow"}


def headline(judgement: Judgement) -> str:
    result, verdict, count = judgement.result, judgement.verdict, len(judgement.causes)
    if verdict is Verdict.INCONCLUSIVE or (verdict is Verdict.FAULTY and not count):
        return f"{verdict.value.capitalize()}. {result.notes[-1] if result.notes else ''}".strip()
    seen = f" in {result.steps} step{'s' * (result.steps > 1)}" if result.steps else ""
    return f"Faulty: {count} cause{'s' * (count > 1)} found{seen}." if count else f"Healthy: no fault found{seen}."


def full(judgement: Judgement, paint: Palette) -> str:
    result, causes, title = judgement.result, judgement.causes, headline(judgement)
    hints = [report for report in judgement.reports if report not in causes]
    notes = [printable(note) for note in result.notes if not title.endswith(note)]
    opening = f"{paint(printable(title), _COLOURS[judgement.verdict])}\n\n{text.full([*causes, *hints], paint)}"
    return opening + "\n".join([*tables(result, paint), *notes, result.summary])


def causes_in_brief(judgement: Judgement) -> str:
    """The headline, then each cause with all its victims."""
    lines = [headline(judgement)]
    for cause in judgement.causes:
        lines.append(f"{text.location(cause.place)}: {cause.code} {cause.message}")
        lines += [f"  victims: {', '.join(cause.victims)}"] if cause.victims else []
    return "\n".join(lines)

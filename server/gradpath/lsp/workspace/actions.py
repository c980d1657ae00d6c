"""The code actions. Building one's text is the costly part, so it waits until it is wanted."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from gradpath.check import Report
from gradpath.check.checker import INTERNAL_ERROR, SYNTAX_ERROR
from gradpath.check.fixing import apply_edits, fix_all
from gradpath.check.noqa import suppression_edit
from gradpath.project import Project
from gradpath.source.file import Content
from gradpath_rules.diagnostic import Fix
from gradpath_rules.fixes.document import ParserMissing, TextEdit, Unfixable
from gradpath_rules.fixes.edits import text_edits

QUICK_FIX = "quickfix"
FIX_ALL = "source.fixAll.gradpath"
FIX_NOTEBOOK = f"notebook.{FIX_ALL}"


Changes = Mapping[str, tuple[Content, Content]]
"""The old and new content, by path."""


@dataclass(frozen=True)
class Action:
    title: str
    kind: str
    build: Callable[[Project], Changes]
    """The function that computes the changes. It runs on an analysis thread, and may raise `Unfixable`."""
    report: Report | None = None
    """The report that it mends. An action with none is for the whole file, and checks whole programs again."""
    is_preferred: bool = False
    needs_preview: bool = False


def quick_fixes(reports: Sequence[Report]) -> Iterator[Action]:
    """The actions for some reports: all the fixes, and then the suppressions."""
    for report in reports:
        for fix in report.fixes:
            yield Action(fix.title, QUICK_FIX, partial(_fixed, fix), report, fix is report.bulk_fix(unsafe=True))
    for report in {(report.code, report.place.line): report for report in reports}.values():
        if report.code not in (SYNTAX_ERROR, INTERNAL_ERROR):
            yield Action(f"Suppress {report.code} on this line", QUICK_FIX, partial(_suppressed, report), report)


def fix_everything(
    path: str, finders: Sequence[str], cell: int | None, kind: str, *, presumed: bool, unsafe: bool = False
) -> Action:
    """The action that does what `--fix` does, to a file or to one cell.

    `finders` are the files whose checks decide what there is to fix in it. Without `presumed`, a finding that some
    other caller may yet withdraw is left alone. `unsafe` goes beyond the settings, so the user sees the changes first.
    """

    def build(project: Project) -> Changes:
        def wanted(report: Report) -> bool:
            is_here = report.place.path == path and cell in (None, report.place.cell)
            return is_here and (presumed or not report.is_presumed)

        repair = fix_all(project, project.configuration, finders, {path}, unsafe=unsafe, wanted=wanted)
        if repair.problems and not repair.contents:
            raise ParserMissing(min(repair.problems))
        if repair.withdrawn and not repair.contents:
            raise Unfixable(repair.withdrawn[0].message)
        return {each: (repair.originals[each], content) for each, content in repair.contents.items()}

    title = "Preview gradpath's fixes that change what the program computes" if unsafe else "Fix all gradpath problems"
    return Action(title, kind, build, needs_preview=unsafe)


def _fixed(fix: Fix, project: Project) -> Changes:
    with project.recording():
        return _changes(text_edits(fix.rewrites, project.read), project)


def _suppressed(report: Report, project: Project) -> Changes:
    place = report.place
    if (source := project.read(place.path)) is None:
        raise Unfixable(f"{place.path} cannot be read")
    line = place.line + (source.cell_starts[place.cell - 1] if source.cell_starts and place.cell else 0)
    return _changes([suppression_edit(source, line, report.code)], project)


def _changes(edits: list[TextEdit], project: Project) -> Changes:
    contents = apply_edits(edits, project.read)
    return {path: (source.content, new) for path, new in contents.items() if (source := project.read(path))}

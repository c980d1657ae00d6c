"""What the whole tier says of one file, once the file and its callers have been checked."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from gradpath.check import FileResult, Loop, Report, select_loops, select_reports
from gradpath.index.summaries import summary_of
from gradpath.lsp.workspace.checks.reuse import BackgroundProject, Finding, WholeResult
from gradpath.project.imports import is_installed
from gradpath.source.storage import is_notebook


class Training(NamedTuple):
    loop: Loop
    script: str | None
    """A script or notebook whose run reaches the loop, if one is known."""


class Verdict(NamedTuple):
    findings: tuple[Finding, ...] = ()
    """What the file's own check finds anywhere, and what its callers' checks find in it."""
    callers: tuple[str, ...] = ()
    clearers: tuple[str, ...] = ()
    """The callers that run a cut of this file, and so overrule what a synthetic caller found there."""
    trainings: tuple[Training, ...] = ()
    """The file's own loops, and those of the programs that use it."""
    pending: tuple[str, ...] = ()
    """The callers that are yet to be checked. All of them may take long, so what is known shows meanwhile."""
    programs: tuple[str, ...] = ()
    """The callers that were seen to train, the likeliest first."""


def verdict_on(
    path: str,
    project: BackgroundProject,
    cancelled: Callable[[], bool],
    is_due: Callable[[], bool],
    *,
    with_callers: bool,
) -> Verdict:
    """The file's verdict, or as much of it as is known once `is_due()`.

    Without `with_callers`, callers are checked only where they may withdraw a finding.
    """
    own = project.whole(path, cancelled)
    if not with_callers and not any(report.is_presumed for report in own.result.reports):
        return Verdict(own.findings)
    paths, callers = tuple(project.callers_of(path)), []
    for each in paths:
        callers.append(project.whole(each, cancelled))
        if is_due():
            break
    users = [each.result for each in callers if each.result.path in project.callers.programs_using(path)]
    programs = tuple(each.path for each in users if each.trains)
    if pending := paths[len(callers) :]:
        known = (*own.findings, *_placed_in(path, callers))
        certain = tuple(each for each in known if not each.report.is_presumed)
        return Verdict(certain, paths, pending=pending, programs=programs)
    results = [each.result for each in callers]

    def stands(report: Report) -> bool:
        checked, judges = [replace(own.result, reports=(report,))], results
        if project.is_swept and (home := report.place.path) != path and not is_installed(home):
            # A closed file does not ask its callers, so what this one presumes there is judged here.
            checked.append(FileResult(home))
            judges = [*results, *(project.whole(each, cancelled).result for each in (home, *project.callers_of(home)))]
        others = [replace(each, reports=()) for each in judges]
        return bool(select_reports(checked, project.configuration, hints=True, baseline=False, callers=others))

    findings = [each for each in own.findings if not each.report.is_presumed or stands(each.report)]
    return Verdict(
        (*findings, *_placed_in(path, callers)),
        paths,
        tuple(each.path for each in results if any(place.path == path for place in each.cleared)),
        tuple(_trainings([own.result, *users], results, project)) if with_callers else (),
        programs=programs,
    )


def _placed_in(path: str, callers: list[WholeResult]) -> Iterator[Finding]:
    return (each for caller in callers for each in caller.findings if each.report.place.path == path)


def _trainings(users: list[FileResult], callers: list[FileResult], project: BackgroundProject) -> Iterator[Training]:
    for loop in select_loops(users, callers):
        starters = (each.path for each in users if any(other.place == loop.place for other in each.loops))
        scripts = (each for each in starters if is_notebook(each) or summary_of(project, each).is_script)
        yield Training(loop, next(scripts, None) if loop.lost else None)


class Verdicts:
    """The last verdict on each file. It belongs to the protocol loop."""

    def __init__(self) -> None:
        self.by_subject: dict[str, Verdict] = {}
        self.fresh: set[str] = set()
        """The subjects whose verdict holds for the workspace as it is now, though callers may be pending."""
        self._subjects: dict[str, set[str]] = {}
        """The subjects whose findings may show in each file, so that a keystroke need not go through them all."""
        self._changed: set[str] = set()
        self._clock = count()
        self._times: dict[str, int] = {}

    @property
    def places(self) -> set[str]:
        """The files in which a finding may show."""
        return set(self._subjects)

    def about(self, path: str) -> list[tuple[str, Verdict]]:
        return [(subject, self.by_subject[subject]) for subject in sorted(self._subjects.get(path, ()))]

    def is_overruled(self, subject: str, finder: str, path: str) -> bool:
        """Returns whether the file's own verdict has a newer check of the finder than the subject's has."""
        if self._times.get(path, -1) <= self._times[subject]:
            return False
        return finder in self.by_subject[path].callers and finder not in self.by_subject[path].pending

    def is_final(self, subject: str) -> bool:
        return subject in self.fresh and not self.by_subject[subject].pending

    def put(self, subject: str, verdict: Verdict) -> None:
        if verdict.pending:
            earlier = self.by_subject.get(subject, Verdict())
            programs = verdict.programs + tuple(each for each in earlier.programs if each in verdict.pending)
            awaited = (each for each in earlier.findings if each.finder in verdict.pending or each.report.is_presumed)
            carried = tuple(each._replace(is_carried=True) for each in awaited)
            verdict = verdict._replace(findings=verdict.findings + carried, programs=programs)
        if verdict != self.by_subject.get(subject):
            self.drop(subject)
            self.by_subject[subject] = verdict
            for path in self._homes(subject):
                self._subjects.setdefault(path, set()).add(subject)
        self._times[subject] = next(self._clock)
        # Even a verdict that is the same as before may now overrule an older one.
        self._changed |= self._homes(subject) | ({subject} if verdict.callers else set())

    def drop(self, subject: str) -> None:
        for path in self._homes(subject):
            self._changed.add(path)
            self._subjects[path].remove(subject)
            if not self._subjects[path]:
                del self._subjects[path]
        self.by_subject.pop(subject, None)
        self._times.pop(subject, None)
        self.fresh.discard(subject)

    def take_changed(self) -> set[str]:
        """The files whose findings may have changed since the last call."""
        changed, self._changed = self._changed, set()
        return changed

    def _homes(self, subject: str) -> set[str]:
        findings = self.by_subject.get(subject, Verdict()).findings
        return {path for each in findings for path in (subject, each.report.place.path)}

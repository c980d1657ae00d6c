"""Adding what `check` finds on the path that ran, unless the run has refuted it or found it too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gradpath.project import Project
from gradpath.runtime.results.course import Course
from gradpath.runtime.results.histories import histories
from gradpath.runtime.results.observation import Observation
from gradpath.runtime.results.result import State
from gradpath_rules.diagnostic import Diagnostic, Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.span import Span

_MOST_FILES = 40
_CUTS = "GP2"
_UNTRAINED = ("GP301", "GP302", "GP303", "GP304", "GP305", "GP306", "GP307", "GP309", "GP310")
_SYMPTOMS = {"GP306": _UNTRAINED, "GP311": (*_UNTRAINED, "GP415"), "GP607": ("GP313",), "GP502": ("GP501", "GP502")}
"""Each code, with those that give its cause. A run may see only that parameters are left out, and the text why."""


def predicted(course: Course, project: Project, notes: list[str]) -> Iterator[Diagnostic]:
    from gradpath import analysis

    for path in list(course.lines)[:_MOST_FILES]:
        try:
            found = analysis.diagnose_file(project.load(path), project, lambda: False, whole=True).diagnostics
        except Exception as error:  # What was observed stands without it.
            notes.append(f"The text of {path} was not checked ({error}).")
            continue
        serious = (each for each in found if each.severity is not Severity.HINT and not each.is_presumed)
        yield from filter(course.passes, serious)


def merge(
    observed: Sequence[Diagnostic], foreseen: Iterable[Diagnostic], observations: Sequence[Observation]
) -> list[Diagnostic]:
    serious = [each for each in observed if each.severity is not Severity.HINT and each.code != "GP003"]
    kept, superseded = [], []
    for diagnostic in (each for each in foreseen if not _is_refuted(each, observations)):
        twins = [each for each in serious if _is_same_fault(each, diagnostic)]
        if not any(each.code == diagnostic.code and (each.fixes or not diagnostic.fixes) for each in twins):
            kept.append(_informed_by(diagnostic, twins[0]) if twins else diagnostic)
            superseded += twins
    merged = [*(each for each in observed if each not in superseded), *kept]
    codes = {each.code for each in merged if each.severity is not Severity.HINT}
    return [each for each in merged if (codes - {each.code}).isdisjoint(_SYMPTOMS.get(each.code, ()))]


def _informed_by(foreseen: Diagnostic, observed: Diagnostic) -> Diagnostic:
    """The checker's finding has the fix. Of the very same fault, the run's words also say when it began."""
    is_same = (observed.code, observed.span) == (foreseen.code, foreseen.span)
    return replace(foreseen, victims=observed.victims, message=observed.message if is_same else foreseen.message)


def _is_refuted(diagnostic: Diagnostic, observations: Sequence[Observation]) -> bool:
    failure = [span for seen in observations for span in seen.failure]
    graphs = [seen.graph for seen in observations]
    if diagnostic.severity is Severity.ERROR:
        if any(seen.failed_in for seen in observations):
            return False  # The traceback of backward names no line of the forward code that is at fault.
        places = (diagnostic.span, *diagnostic.calls, *(each.span for each in diagnostic.related))
        return set(map(_line, failure)).isdisjoint(map(_line, places))
    if failure:
        return False
    if diagnostic.code.startswith(_CUTS):  # A run sees a dead term for itself.
        return all(each.state is State.GRADIENT for graph in graphs for each in graph.ask(histories).values())
    return diagnostic.code in (*_UNTRAINED, "GP403") and all(map(_trains_everything, graphs))


def _trains_everything(graph: FlowGraph) -> bool:
    moved = {leaf for leaf, history in graph.ask(histories).items() if history.has_moved}
    return bool(moved) and moved.issuperset((*graph.measured.fed, *graph.measured.weights))


def _is_same_fault(observed: Diagnostic, foreseen: Diagnostic) -> bool:
    if observed.code == "GP311" and foreseen.code != "GP311":
        return _line(observed.span) == _line(foreseen.span)
    places = {_line(observed.span), *(_line(each.span) for each in observed.related)}
    is_near = _line(foreseen.span) in places or _line(observed.span) in {_line(each.span) for each in foreseen.related}
    return observed.span == foreseen.span or (observed.code == foreseen.code and is_near)


def _line(span: Span) -> tuple[str, int]:
    return span.path, span.line

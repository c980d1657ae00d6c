"""The diagnostics of a run: what the rules find in its graph, and the program's own failure."""

from __future__ import annotations

from dataclasses import replace

from gradpath.runtime.results.observation import Observation
from gradpath.runtime.results.states import ObservedGradients
from gradpath_rules.checks.notices import program_failed
from gradpath_rules.diagnostic import Diagnostic, Related
from gradpath_rules.flow.nodes import Node
from gradpath_rules.registry import diagnose, distinct, report
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def diagnose_run(seen: Observation, gradients: ObservedGradients, failure: str | None, code: Code) -> list[Diagnostic]:
    libraries = {node.cause or node.span: line for node, line in seen.inside_library.items()}
    found = [_point_into_library(each, libraries.get(each.span)) for each in diagnose(seen.graph, code)]
    if failure and seen.failure:
        finding = program_failed.finding(failure, seen.failure, _cut_that_failed(seen, gradients), code)
        found.append(report(program_failed.RULE, finding))
    return distinct(found)


def _cut_that_failed(seen: Observation, gradients: ObservedGradients) -> Node | None:
    return gradients.cut_behind(seen.failed_in.root) if seen.failed_in else None


def _point_into_library(diagnostic: Diagnostic, place: tuple[str, int] | None) -> Diagnostic:
    """The user's line only calls the code that cuts, so no rewrite of it can help."""
    if place is None:
        return diagnostic
    path, line = place
    inside = Related(Span(path, line, 0, line, 0), "the library cuts the graph here")
    return replace(diagnostic, related=(*diagnostic.related, inside), fixes=())

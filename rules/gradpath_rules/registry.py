"""All the rules, and running them over flow graphs."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

from gradpath_rules import checks
from gradpath_rules.diagnostic import Diagnostic, Safety, Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.rule import Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_GRAVEST_FIRST = list(Severity)


@cache
def all_rules() -> dict[str, Rule]:
    """Returns every rule by its code, in order. Each file of each topic under `checks` holds one."""
    found = (each for each in pkgutil.walk_packages(checks.__path__, f"{checks.__name__}.") if not each.ispkg)
    rules: dict[str, Rule] = {}
    for rule in (importlib.import_module(each.name).RULE for each in found):
        if rules.setdefault(rule.code, rule) is not rule:
            raise ValueError(f"two rules have the code {rule.code}")
    return dict(sorted(rules.items()))


def diagnose(graph: FlowGraph, code: Code, before_rule: Callable[[], None] = lambda: None) -> list[Diagnostic]:
    """Returns what the rules find in one graph. A cause met twice is listed twice: see `distinct`."""
    if not graph.events:  # Most graphs have none, and nothing that a gradient could harm.
        return []
    found: list[Diagnostic] = []
    for rule in all_rules().values():
        if check := (graph.observed and rule.check_run) or rule.check:
            before_rule()
            for finding in check(graph, code):
                found.append(report(rule, _as_meant(finding, code)))
    return [_tentative(each) if graph.rests_on_guess or each.is_presumed else each for each in found]


def _as_meant(finding: Finding, code: Code) -> Finding:
    if finding.is_about_loose_tensors and not finding.calls and code.is_in_notebook(finding.span):
        return replace(finding, severity=Severity.HINT)
    return finding


def _tentative(diagnostic: Diagnostic) -> Diagnostic:
    """A guess earns neither an error nor a bulk fix."""
    severity = Severity.WARNING if diagnostic.severity is Severity.ERROR else diagnostic.severity
    fixes = tuple(replace(fix, safety=Safety.MANUAL) for fix in diagnostic.fixes)
    return replace(diagnostic, severity=severity, fixes=fixes)


def report(rule: Rule, finding: Finding) -> Diagnostic:
    return Diagnostic(
        rule.code,
        rule.name,
        finding.severity,
        finding.message,
        finding.span,
        finding.related,
        tuple(fix for fix in finding.fixes if fix),
        finding.calls,
        finding.is_presumed,
        finding.victims,
        finding.repair,
        finding.assumed_method,
    )


def distinct(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Returns one diagnostic a cause, in source order. The gravest wins, then the first."""
    kept: dict[tuple[Span, str], Diagnostic] = {}
    faulty: set[Span] = set()
    for diagnostic in sorted(diagnostics, key=lambda d: (_GRAVEST_FIRST.index(d.severity), d.is_presumed)):
        if diagnostic.severity is not Severity.HINT:
            faulty.add(diagnostic.span)
        elif diagnostic.span in faulty:
            continue
        kept.setdefault((diagnostic.span, diagnostic.code), diagnostic)
    return [kept[key] for key in sorted(kept)]

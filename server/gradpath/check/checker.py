"""Checking one file."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from gradpath.check.leftovers import with_leftovers_as_hints
from gradpath.check.loops import Loop, distinct_loops
from gradpath.check.namesakes import with_namesakes_as_hints
from gradpath.check.noqa import Suppressions, unknown_rules
from gradpath.check.reports import Note, Place, Reader, Report
from gradpath.check.unit_tests import with_tests_as_hints
from gradpath.index import Index
from gradpath.project import Dependencies, Project
from gradpath.project.imports import is_installed
from gradpath.source import SourceFile
from gradpath.source.fragments import MOST_PROBLEMS
from gradpath.source.lines import byte_length
from gradpath.source.storage import FileError
from gradpath_rules.diagnostic import Diagnostic, Related, Safety, Severity
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

SYNTAX_ERROR = "GP001"
INTERNAL_ERROR = "GP002"
_UNKNOWN_NOQA = "GP004"
_MOST_SYNTAX_ERRORS = 10
_PAST_A_LIMIT = "gradpath did not check"


@dataclass(frozen=True)
class FileResult:
    """The findings of one file's code, whatever the settings and whichever other files are checked with it."""

    path: str
    reports: tuple[Report, ...] = ()
    truncated: tuple[str, ...] = ()
    """The entry points whose work budget ran out."""
    error: str | None = None
    """The reason why the file could not be checked."""
    loops: tuple[Loop, ...] = ()
    cleared: tuple[Place, ...] = ()
    """The places that a real program has judged, where what a synthetic caller presumes does not count."""
    is_partial: bool = False
    """A keystroke's check has left some code out, so earlier findings stand."""
    trains: bool = False
    """A program of this file reached a backward pass."""


def check_file(
    path: str,
    project: Project,
    cancelled: Callable[[], bool] = lambda: False,
    *,
    whole: bool = True,
    only_edits: bool = False,
) -> tuple[FileResult, Dependencies]:
    """What a file's code finds, here or in the files that it leads to, and what that depends on.

    Without `whole`, only the quick tier runs, whose findings are among those of both. `only_edits` lets it defer
    what would take long, apart from a glance at the code that has changed since the last such call.
    Call this on a thread from `deep_stack`. It raises `analysis.Cancelled` once `cancelled()` is true.
    """
    from gradpath import analysis  # Not needed when every result is in the cache.

    with project.recording() as dependencies:
        try:
            source = dependencies.files[path] = project.load(path)
        except FileError as error:
            return FileResult(path, error=str(error)), dependencies
        if source.is_beyond_recovery:
            reason = f"too broken to check: the limit is {MOST_PROBLEMS:,} syntax errors"
            return FileResult(path, error=reason), dependencies
        diagnostics, outcome = _syntax_notice(source), analysis.Outcome()
        try:
            outcome = analysis.diagnose_file(source, project, cancelled, whole=whole, only_edits=only_edits)
            outcome.diagnostics = with_leftovers_as_hints(outcome.diagnostics, source, project)
            outcome.diagnostics = with_tests_as_hints(outcome.diagnostics, source)
            outcome.diagnostics = with_namesakes_as_hints(outcome.diagnostics, Index(project, path))
        except analysis.Cancelled:
            raise
        except Exception as error:
            diagnostics.append(_failure_notice("this file", Span(path, 1, 0, 1, 0), error))
        diagnostics += [_notice(_UNKNOWN_NOQA, message, span) for span, message in unknown_rules(source)]
        diagnostics += outcome.diagnostics
        diagnostics += [_failure_notice(f"`{each.entry}`", each.span, each.error) for each in outcome.failures]

        def place(span: Span) -> Place:
            return Place.of(span, project.read(span.path))

        code = Code(project.read)
        loops = (
            Loop(place(span), lost and Note(place(lost.span), lost.message), place(_block_of(span, code)))
            for span, lost in dict.fromkeys(outcome.loops)
        )
        result = FileResult(
            path,
            tuple(locate(diagnostics, path, project.read)),
            tuple(outcome.truncated),
            loops=tuple(distinct_loops(loops)),
            cleared=tuple(map(place, sorted(outcome.cleared))),
            is_partial=outcome.is_partial,
            trains=outcome.trains,
        )
        return result, dependencies


def _block_of(span: Span, code: Code) -> Span:
    blocks = (each for each in code.ancestry(span) if isinstance(each, (ast.For, ast.While, ast.FunctionDef)))
    return next((Span.of(span.path, each).at_start for each in blocks), span)


def locate(diagnostics: Iterable[Diagnostic], path: str, read: Reader) -> Iterator[Report]:
    """Reports for what checking `path` found, without those that a `noqa` comment suppresses."""

    @cache
    def suppressions(file: str) -> Suppressions:
        return Suppressions(read(file) or SourceFile.parse(file, ""))

    for diagnostic in diagnostics:
        at_call = None if diagnostic.span.path == path else _at_call(diagnostic, path)
        spans = [diagnostic.span, at_call.span] if at_call else [diagnostic.span]
        if not any(suppressions(span.path).cover(span, diagnostic.code) for span in spans):
            moved = replace(Report.of(at_call, read), is_moved=True) if at_call else None
            yield replace(Report.of(diagnostic, read), at_call=moved)


def _at_call(diagnostic: Diagnostic, path: str) -> Diagnostic | None:
    """The diagnostic moved to where `path` leads to its cause. A hint about another file's spelling stays there."""
    spans = [*(related.span for related in diagnostic.related), *diagnostic.calls]
    site = next((span for span in reversed(spans) if span.path == path), None)
    if site is None or (diagnostic.severity is Severity.HINT and diagnostic.code != INTERNAL_ERROR):
        return None
    cause = diagnostic.span
    return replace(
        diagnostic,
        span=site,
        message=f"{diagnostic.message} (in {os.path.basename(cause.path)}, line {cause.line})",
        related=(Related(cause, "the cause is here"), *diagnostic.related),
        # A file that nobody asked to check is changed only by a click, and an installed one never.
        fixes=tuple(
            fix if all(each.span.path == path for each in fix.rewrites) else replace(fix, safety=Safety.MANUAL)
            for fix in diagnostic.fixes
            if not any(is_installed(each.span.path) for each in fix.rewrites)
        ),
    )


def _syntax_notice(source: SourceFile) -> list[Diagnostic]:
    errors = []
    for line, column, message in source.syntax_errors[:_MOST_SYNTAX_ERRORS]:
        end = byte_length(source.line(line))
        errors.append(Related(Span(source.path, line, column if column < end else 0, line, end), message))
    if not errors:
        return []
    message = f"Syntax error: {errors[0].message}. The rest of the file is still checked"
    return [_notice(SYNTAX_ERROR, message, errors[0].span, tuple(errors[1:]))]


def is_past_a_limit(report: Report) -> bool:
    """Returns whether the report says that code was left out by a stated limit, which is no fault of gradpath's."""
    return report.code == INTERNAL_ERROR and report.message.startswith(_PAST_A_LIMIT)


def _failure_notice(subject: str, span: Span, error: object) -> Diagnostic:
    if isinstance(error, RecursionError):
        return _notice(INTERNAL_ERROR, f"{_PAST_A_LIMIT} {subject}: it is nested too deeply", span)
    if isinstance(error, MemoryError):
        return _notice(INTERNAL_ERROR, f"{_PAST_A_LIMIT} {subject}: memory ran out", span)
    reason = f"{type(error).__name__}: {error}" if isinstance(error, BaseException) else error
    return _notice(INTERNAL_ERROR, f"gradpath failed on {subject}, which was not checked ({reason})", span)


def _notice(code: str, message: str, span: Span, related: tuple[Related, ...] = ()) -> Diagnostic:
    from gradpath_rules.registry import all_rules

    return Diagnostic(code, all_rules()[code].name, Severity.HINT, message, span, related)

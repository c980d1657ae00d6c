"""`gradpath check`: one run of it, from paths to exit status."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from typing import TYPE_CHECKING

from gradpath.check import FileResult, Report, select_loops, select_reports
from gradpath.check.batch import callers_of, check_files
from gradpath.check.reports import display_path
from gradpath.cli.summary import coverage, summary
from gradpath.cli.terminal import CommandError, ProgressBar, complain, counted, remark
from gradpath.present.formats import FOR_PEOPLE, FORMATS
from gradpath.project import Project
from gradpath.project.baseline import BASELINE_FILE, Baseline
from gradpath.project.configuration import Configuration
from gradpath.project.discovery import discover
from gradpath.project.environment import ask_search_path, find_interpreter
from gradpath.project.imports import is_inside
from gradpath.source import storage
from gradpath_rules.diagnostic import Severity

if TYPE_CHECKING:
    from gradpath.check.fixing import Repair

_CLEAN, _FAULTS, _FAILED = 0, 1, 2


class CheckRun:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._reads_stdin = "-" in args.paths or args.stdin_filename is not None
        if self._reads_stdin and args.paths not in ([], ["-"]):
            raise CommandError("standard input cannot be checked together with other paths")
        if args.write_baseline and (args.fix or args.diff or args.select or args.ignore or self._reads_stdin):
            raise CommandError("--write-baseline records all findings in saved files: give it only paths")
        names = [args.stdin_filename or "-"] if self._reads_stdin else args.paths or ["."]
        self._named = [os.path.abspath(name) for name in names]
        roots = dict.fromkeys([*filter(os.path.isdir, self._named), os.getcwd()])
        python = find_interpreter(args.python)
        if args.python and python:
            ask_search_path(python)  # Says so at once if it is not a Python.
        self._project = Project(roots, python)
        self._project.prepare_for_batch()
        self._configuration = Configuration(args.select and tuple(args.select), tuple(args.ignore or ()))
        self._stdin: storage.StoredFile | None = None
        self._callers: list[FileResult] = []
        self._failed = False

    def run(self) -> int:
        args = self._args
        paths = self._paths()
        results = self._check(paths)
        fixed, repair = 0, None
        if args.fix or args.diff:
            repair = self._repair(results)
            if args.diff:
                self._report_gaps(results)
                return self._show_diff(repair)
            fixed = self._save(repair)
            results = self._check(paths) if fixed else results
        checked = self._report_gaps(results)
        if args.write_baseline:
            self._write_baseline(results)
            return _FAILED if self._failed else _CLEAN
        reports = [repair.as_left(report) if repair else report for report in self._select(results)]
        # With `--fix`, standard output carries the fixed input.
        stream = sys.stderr if self._stdin and args.fix else sys.stdout
        stream.write(FORMATS[args.output_format](reports))
        if checked:
            loops = select_loops(results, self._callers)
            lines = "\n".join([*summary(reports, checked, fixed), *coverage(loops, args.verbose)])
            if args.output_format in FOR_PEOPLE:
                print(lines, file=stream)
            else:
                remark(lines)
        faulty = any(report.severity is not Severity.HINT for report in reports)
        return _FAILED if self._failed else _FAULTS if faulty else _CLEAN

    def _paths(self) -> list[str]:
        named = self._named
        if self._reads_stdin:
            try:
                self._stdin = storage.StoredFile.decode(sys.stdin.buffer.read(), storage.is_notebook(named[0]))
            except storage.FileError as error:
                raise CommandError(f"standard input: {error}") from error
            self._project.set_buffers({named[0]: self._stdin.content})
        if self._args.force_exclude:
            named = [
                each for each in named if not self._configuration.settings(each).excludes(each, os.path.isdir(each))
            ]
        paths = named if self._reads_stdin else discover(named, self._configuration, self._skip)
        for path in paths:
            self._configuration.settings(path)  # A wrong setting stops the run before the work, not after.
        return paths

    def _check(self, paths: list[str]) -> list[FileResult]:
        callers = callers_of(paths, self._project)
        bar = ProgressBar(len(paths) + len(callers))
        try:
            use_cache = not (self._args.no_cache or self._stdin)
            jobs = 1 if self._stdin else self._args.jobs  # Other processes would read the saved file.
            results = check_files([*paths, *callers], self._project, jobs, use_cache, bar.update)
        finally:
            bar.erase()
        self._callers = results[len(paths) :]
        return results[: len(paths)]

    def _select(self, results: list[FileResult]) -> list[Report]:
        baseline = not (self._args.no_baseline or self._args.write_baseline)
        return select_reports(results, self._configuration, hints=False, baseline=baseline, callers=self._callers)

    def _repair(self, results: list[FileResult]) -> Repair:
        from gradpath.check.fixing import fix_all

        fixable = {(report.place, report.code) for report in self._select(results) if report.bulk_fix(unsafe=True)}
        finders = [
            result.path
            for result in (*results, *self._callers)
            if any((each.place, each.code) in fixable for report in result.reports for each in report.variants)
        ]
        # A fix may break a caller that has no finding of its own.
        finders += callers_of(sorted({place.path for place, _ in fixable}), self._project)
        repair = fix_all(
            self._project,
            self._configuration,
            list(dict.fromkeys(finders)),
            writable={result.path for result in results},
            unsafe=self._args.unsafe_fixes,
            baseline=not self._args.no_baseline,
        )
        for problem in (*sorted(repair.problems), *(each.message for each in repair.withdrawn)):
            complain(f"warning: {problem}")
        return repair

    def _show_diff(self, repair: Repair) -> int:
        from gradpath.cli.repairs import diff

        sys.stdout.buffer.write(diff(repair).encode(errors="surrogateescape"))
        advice = "" if self._args.unsafe_fixes else " Most fixes need --unsafe-fixes."
        remark(f"Would fix {counted(repair.counts.total(), 'problem')}.{advice}")
        return _FAILED if self._failed else _FAULTS if repair.contents else _CLEAN

    def _save(self, repair: Repair) -> int:
        """Write the fixed text, and return how many problems were fixed."""
        from gradpath.cli.repairs import save

        if self._stdin:
            content = repair.contents.get(self._named[0], self._stdin.content)
            try:
                sys.stdout.buffer.write(self._stdin.encode(content))
                sys.stdout.flush()
            except storage.FileError as error:
                raise CommandError(f"standard input: {error}") from error
            self._project.set_buffers({self._named[0]: content})
            return repair.counts.total()
        refused = save(repair)
        for path, reason in sorted(refused.items()):
            complain(f"error: {display_path(path)}: not fixed: {reason}")
            self._failed = True
        return sum(count for path, count in repair.counts.items() if path not in refused)

    def _report_gaps(self, results: list[FileResult]) -> int:
        """Say what was not checked, or not in full. Returns how many files were."""
        for result in results:
            if result.error:
                self._skip(result.path, result.error)
            for entry in result.truncated if self._args.verbose else ():
                complain(f"note: {display_path(result.path)}: the work budget ran out in `{entry}`")
        checked = sum(1 for result in results if not result.error)
        if not checked:
            complain("warning: no file was checked" + ("" if results else ": no Python file or notebook was found"))
            self._failed |= bool(results)
        return checked

    def _skip(self, path: str, reason: str) -> None:
        """Report an unchecked file.

        One that was asked for by name fails the run, and one found in a folder does not.
        """
        is_named = path in self._named
        self._failed |= is_named
        complain(f"{'error' if is_named else 'warning'}: {display_path(path)}: not checked: {reason}")

    def _write_baseline(self, results: list[FileResult]) -> None:
        default = Baseline(os.path.abspath(BASELINE_FILE))
        owners = {result.path: self._configuration.baseline(result.path) or default for result in results}
        if outside := [path for path, owner in owners.items() if not is_inside(path, [os.path.dirname(owner.path)])]:
            raise CommandError(f"{outside[0]} lies outside the working folder, where the baseline would be written")
        reports = [report for report in self._select(results) if report.severity is not Severity.HINT]
        reports = [report for report in reports if report.place.path in owners]
        for baseline in {owner.path: owner for owner in owners.values()}.values():
            checked = [result.path for result in results if not result.error and owners[result.path] is baseline]
            own = (report for report in reports if owners[report.place.path] is baseline)
            baseline.replace(checked, Counter(baseline.entry(r.place.path, r.code, r.place.first_text) for r in own))
            try:
                baseline.save()
            except storage.FileError as error:
                raise CommandError(f"{display_path(baseline.path)}: {error}") from error
            print(f"{display_path(baseline.path)} accepts {counted(baseline.counts.total(), 'finding')}.")

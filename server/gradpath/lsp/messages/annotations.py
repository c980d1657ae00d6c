"""A document's annotations, which the extension draws itself and any other client shows as inlay hints."""

from __future__ import annotations

from functools import cache

from lsprotocol import types

from gradpath.check import FileResult, Place, Report, select_reports
from gradpath.lsp.messages.links import linker
from gradpath.lsp.run_results.annotations import Annotation, annotate
from gradpath.lsp.run_results.snapshot import Snapshot
from gradpath.lsp.server import Server
from gradpath.lsp.workspace.open_files import OpenFile
from gradpath.present.hovers.phrases import Phrases
from gradpath.project.imports import is_installed
from gradpath_rules.diagnostic import Severity


def client_draws_annotations(server: Server) -> bool:
    experimental = server.client_supports("experimental")
    return isinstance(experimental, dict) and experimental.get("gradpathAnnotations") is True


def annotations_of(server: Server, file: OpenFile, cell: int | None) -> list[Annotation]:
    @cache
    def phrases(snapshot: Snapshot) -> Phrases:
        return Phrases(file.path, snapshot.read, linker(server))

    every = faults_in(server, file, list(server.observations.findings()))
    causes = [report for report in every if (report.place.path, report.place.cell) == (file.path, cell)]
    # Victims go by name, and the `model` of another run is another model.
    run = server.observations.source_of_hints(file.path)
    faults = faults_in(server, file, [run.placed()]) if run else []
    return annotate(server.observations.hints(file.path, cell), causes, faults, phrases)


def faults_in(server: Server, file: OpenFile, results: list[FileResult]) -> list[Report]:
    """The errors and warnings that the user has not silenced, by any means."""
    # Every file of the user's that a run blames counts as checked, so that the cause shows where it lies.
    blamed = {report.place.path for result in results for report in result.reports} - {each.path for each in results}
    results = [*results, *(FileResult(path) for path in blamed if not is_installed(path))]
    reports = select_reports(results, server.folders.of(file.path).configuration, hints=False)
    return [report for report in reports if report.severity is not Severity.HINT]


def end_of_line(server: Server, place: Place) -> types.Position:
    """The end of the line on which the place starts."""
    return types.Position(place.line - 1, server.positions.width(place.first_text))

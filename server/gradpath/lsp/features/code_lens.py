"""The lens above what can be run: a way to run it, then a way to cancel, then the summary."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from lsprotocol import types

from gradpath.check import Place
from gradpath.lsp.messages.annotations import faults_in
from gradpath.lsp.messages.commands import CANCEL, CLEAR, PICTURE, RUN
from gradpath.lsp.messages.links import REVEAL
from gradpath.lsp.messages.refresh import refresher
from gradpath.lsp.run_results.annotations import headline
from gradpath.lsp.run_results.observations import Observed, Target
from gradpath.lsp.run_results.observing import title_of
from gradpath.lsp.server import Server
from gradpath.lsp.workspace.open_files import OpenFile
from gradpath.project import Project
from gradpath.runtime import Runnable, runnable_at, runnables
from gradpath.source import SourceFile


def _with_lenses(source: SourceFile, project: Project, chosen: set[str | None]) -> list[Runnable]:
    """The functions and scripts that get a lens. One that was run by command does too, for its summary."""
    found = runnables(source, project)
    for qualname in chosen - {each.qualname for each in found}:
        header = f"def {qualname.rpartition('.')[2]}" if qualname else None
        lines = [number for number, text in enumerate(source.lines, 1) if header in text] if header else [0]
        found += [each for line in lines if (each := runnable_at(source, line)).qualname == qualname][:1]
    return found


def _commands(server: Server, file: OpenFile, qualname: str | None) -> Iterator[types.Command]:
    def command(title: str, name: str, tooltip: str | None = None, **fields: Any) -> types.Command:
        return types.Command(title=title, command=name, tooltip=tooltip, arguments=[{"uri": file.uri, **fields}])

    target, observations = Target(file.path, qualname), server.observations
    last = observations.own(file.path)
    if observations.running and observations.running.target == target:
        yield command("Running… (cancel)", CANCEL)
    elif last and last.target == target and not last.snapshot.is_outdated:
        yield from _fault(server, file, last)  # First, for a narrow editor cuts the row short.
        yield command(last.summary, PICTURE, "\n".join(["Show the picture.", *last.notes]))
        yield command("Run again", RUN, qualname=qualname)
        # A script that only prints its help ends like any other, so no question has been put.
        if server.client_is_extension and not (qualname or file.is_notebook or last.saw_training):
            yield command("Run with arguments…", RUN, ask=True)
        yield command("Clear", CLEAR)
    else:
        whole = "" if qualname else f" in this {'notebook' if file.is_notebook else 'script'}"
        changed = " (the code has changed since the last run)" if last and last.target == target else ""
        tooltip = "Run this code, and show which tensors get a gradient."
        yield command(f"Trace gradients{whole}{changed}", RUN, tooltip, qualname=qualname)


def _fault(server: Server, file: OpenFile, run: Observed) -> Iterator[types.Command]:
    """Names the gravest cause and leads to it, for its own line is often out of sight or in another file."""
    faults = faults_in(server, file, [run.placed()]) if server.client_is_extension else []
    if faults:
        first = min(faults, key=lambda each: (*run.ranking, each.message).index(each.message))
        place, location = first.place, server.location(first.place)
        where = [os.path.basename(place.path)] if place.path != file.path else []
        where += [*([f"cell {place.cell}"] if place.cell else []), f"line {place.line}"]
        more = f" (1 of {len(faults)} faults)" if faults[1:] else ""
        yield types.Command(
            title=f"✖ {', '.join(where)}: {headline(first.message)}{more}",
            command=REVEAL,
            tooltip="Go to the cause.",
            arguments=[location.uri, location.range.start.line, location.range.start.character],
        )


def _passing(server: Server, file: OpenFile) -> Iterator[types.Command]:
    """Says whose results a file shows, if they are those of a run that started elsewhere."""
    if (last := server.observations.last(file.path)) and last.target.path != file.path:
        title, arguments = f"Run of {title_of(last.target)}: {last.summary}", [{"uri": file.uri}]
        yield from _fault(server, file, last)
        yield types.Command(title=title, command=PICTURE, tooltip="Show the picture.", arguments=arguments)
        yield types.Command(title="Clear", command=CLEAR, arguments=arguments)


def register(server: Server) -> None:
    refresher(server, "code_lens", server.workspace_code_lens_refresh)

    @server.feature(types.TEXT_DOCUMENT_CODE_LENS)
    async def lenses(params: types.CodeLensParams) -> list[types.CodeLens]:
        uri = params.text_document.uri
        file = server.files.with_document(uri)
        if file is None or not server.trusted or server.folders.of(file.path).options.get("codeLens") is False:
            return []
        runs = (server.observations.running, server.observations.own(file.path))
        chosen = {run.target.qualname for run in runs if run and run.target.path == file.path}

        def find(source: SourceFile, project: Project, _: object) -> list[tuple[str | None, Place]]:
            with project.recording():
                return [(qualname, Place.of(span, source)) for qualname, span in _with_lenses(source, project, chosen)]

        top = types.Range(types.Position(0, 0), types.Position(0, 0))
        found = [types.CodeLens(top, each) for each in _passing(server, file) if file.cell_of(uri) in (None, 1)]
        for qualname, place in await server.lookups.ask(file, find) or ():
            if place.cell == file.cell_of(uri):
                start = server.positions.range(place).start
                found += [types.CodeLens(types.Range(start, start), each) for each in _commands(server, file, qualname)]
        return found

"""A run from request to result."""

from __future__ import annotations

import ast
import os
from dataclasses import replace
from functools import cache

from gradpath.check.deep_stack import DeepStack
from gradpath.check.reports import display_path
from gradpath.project import Project
from gradpath.runtime.launch.executable import executable_text
from gradpath.runtime.launch.launcher import Launcher
from gradpath.runtime.launch.placement import fall_back, first_attempt
from gradpath.runtime.remembered import remember_call, remembered_call
from gradpath.runtime.request import Listener, RunError, RunRequest
from gradpath.runtime.results.interpretation import interpret
from gradpath.runtime.results.recording import Outcome
from gradpath.runtime.results.result import RunResult
from gradpath.source import SourceFile
from gradpath.source.storage import FileError

_deep_stack = cache(DeepStack)


def run(request: RunRequest, listener: Listener | None = None) -> RunResult:
    """Blocks until the run is over; any thread may call it. Raises `RunError`."""
    listener = listener or Listener()
    directory = os.path.abspath(request.directory or ".")
    request = replace(request, file=request.file and os.path.abspath(request.file), directory=directory)
    project = Project([directory], request.python)
    project.set_buffers(dict(request.buffers))
    notes: list[str] = []
    source = _load(request.file, project) if request.file else None
    texts = _texts(request, source, notes)
    request = replace(request, call=_choose_call(request, notes))
    roots = [*project.configuration.settings(request.anchor).source_roots, directory]
    outcome = _launch(Launcher(request, texts, roots, listener), request.device, notes)
    listener.progress("reading the results")
    with project.supposing({source.path: source.content} if source else {}):  # It may have been saved again since.
        return _deep_stack().submit(lambda: interpret(outcome, project, request.file, request.qualname, notes)).result()


def _launch(launcher: Launcher, device: str, notes: list[str]) -> Outcome:
    outcome = launcher.launch(attempt := first_attempt(device))
    while (failure := outcome.failure) and (retry := fall_back(attempt, outcome.device or "cpu", failure)):
        attempt, reason = retry
        outcome = launcher.launch(attempt)
        if not (outcome.failure and outcome.failure.message == failure.message):  # Or the device was not to blame.
            notes.append(reason)
    return outcome


def _load(file: str, project: Project) -> SourceFile:
    try:
        return project.load(file)
    except FileError as error:
        raise RunError(f"{display_path(file)}: {error}") from error


def _texts(request: RunRequest, source: SourceFile | None, notes: list[str]) -> dict[str, str]:
    texts = {path: text for path, text in request.buffers.items() if isinstance(text, str)}
    if source:
        texts[request.file], skipped = executable_text(source)
        if skipped:
            notes.append(f"Magics and shell commands were not run ({skipped} line{'' if skipped == 1 else 's'}).")
    return texts


def _choose_call(request: RunRequest, notes: list[str]) -> str | None:
    if request.call is None:
        remembered = remembered_call(request.file, request.qualname) if request.qualname else None
        if remembered:
            notes.append(f"Called as last time: `{remembered}`.")
        return remembered
    if call := request.call.strip():
        try:
            ast.parse(call, mode="eval")
        except (SyntaxError, ValueError) as error:
            raise RunError(f"`{call}` is not a Python expression: {error.args[0]}") from error
    if request.qualname:
        try:
            remember_call(request.file, request.qualname, call)
        except OSError as error:
            notes.append(f"The call could not be remembered ({error}).")
    return call or None

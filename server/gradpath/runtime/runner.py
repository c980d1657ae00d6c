"""A run from request to result."""

from __future__ import annotations

import ast
import contextlib
import os
from dataclasses import replace
from functools import cache

from gradpath.check.deep_stack import DeepStack
from gradpath.check.reports import display_path
from gradpath.project import Project
from gradpath.runtime.launch.executable import executable_text
from gradpath.runtime.launch.launcher import Launcher
from gradpath.runtime.launch.placement import fall_back, first_attempt
from gradpath.runtime.launch.spare import Spare
from gradpath.runtime.launch.usages import find_usages
from gradpath.runtime.remembered import remember_call, remembered_call
from gradpath.runtime.request import Listener, RunError, RunRequest
from gradpath.runtime.results.interpretation import interpret
from gradpath.runtime.results.recording import Outcome
from gradpath.runtime.results.result import RunResult, Status
from gradpath.source import SourceFile
from gradpath.source.storage import FileError

_deep_stack = cache(DeepStack)


def run(request: RunRequest, listener: Listener | None = None, spare: Spare | None = None) -> RunResult:
    """Blocks until the run is over; any thread may call it. Raises `RunError`.

    The run takes the process of `spare` if it can, and leaves another there.
    """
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
    usages = []
    if source and (qualname := request.qualname) and not request.call:
        usages = _deep_stack().submit(lambda: find_usages(source, qualname, project)).result()
    launcher = Launcher(request, texts, roots, usages, listener)
    outcome = _launch(launcher, request.device, spare, notes)
    _remember_ending(request, outcome, notes)
    listener.progress("reading the results")
    with project.supposing({source.path: source.content} if source else {}):  # It may have been saved again since.
        job = _deep_stack().submit(lambda: interpret(outcome, project, request.file, request.qualname, notes))
        result = job.result()
    if spare:
        spare.prepare(launcher.ground(first_attempt(request.device)))
    return result


def _launch(launcher: Launcher, device: str, spare: Spare | None, notes: list[str]) -> Outcome:
    outcome = launcher.launch(attempt := first_attempt(device), spare)
    while (failure := outcome.failure) and (retry := fall_back(attempt, outcome.device or "cpu", failure)):
        attempt, reason = retry
        outcome = launcher.launch(attempt)
        if not (outcome.failure and outcome.failure.message == failure.message):  # Or the device was not to blame.
            notes.append(reason)
    return outcome


def _remember_ending(request: RunRequest, outcome: Outcome, notes: list[str]) -> None:
    if not (request.qualname and request.call) or outcome.status is Status.CANCELLED:
        return
    failure = outcome.failure.message.partition("\n")[0] if outcome.failure else None
    if outcome.status is Status.NEEDS_ARGUMENTS:
        failure = "it did not reach the code"
    elif failure and not request.can_ask:
        notes.append("If the call is at fault, give another with `--call`, or forget it with `--call ''`.")
    with contextlib.suppress(OSError):
        remember_call(request.file, request.qualname, request.call, failure)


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

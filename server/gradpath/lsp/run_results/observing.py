"""Doing one run for the editor, and keeping what the editor needs of it. This blocks, on a deep stack."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from typing import NamedTuple

from gradpath.lsp.run_results.hints import gradient_hints
from gradpath.lsp.run_results.observations import Observed, Picture, Target
from gradpath.lsp.run_results.snapshot import Snapshot
from gradpath.project import Project
from gradpath.project.configuration import Configuration
from gradpath.project.imports import is_installed
from gradpath.runtime import Arguments, Listener, RunRequest, RunResult, Spare, Status, run
from gradpath.source import SourceFile
from gradpath.source.file import Content
from gradpath_rules.checks.notices import program_failed

_MOST_IMPORTS = 200


class ArgumentsNeeded(NamedTuple):
    reason: str
    suggestion: str


def observe(
    request: RunRequest, listener: Listener, configuration: Configuration, in_panel: bool, spare: Spare
) -> Observed | ArgumentsNeeded | None:
    """The outcome of a run, or None if it was cancelled. This may raise `RunError`."""
    from gradpath.present import picture  # Slow to import, and many a server never draws one.
    from gradpath.runtime.results.judgement import Judgement

    if listener.cancelled():
        return None
    imported = _with_imports(request)
    result = run(request, listener, spare)
    if result.status is Status.CANCELLED:
        return None
    if result.status is Status.NEEDS_ARGUMENTS:
        return ArgumentsNeeded(result.notes[-1], result.call or "")
    title = title_of(target := Target(request.file, request.qualname))
    judgement = Judgement.of(result, request.anchor, configuration)
    html = picture.of_run(judgement, title, in_editor=in_panel)
    summary = result.summary + (" · synthesised arguments" if result.arguments is Arguments.SYNTHESISED else "")
    return Observed(
        target,
        summary,
        result.notes,
        result.call,
        tuple(gradient_hints(result)),
        result.diagnostics,
        Snapshot(imported, result.sources),
        Picture(f"Run of {title}", html, Snapshot(imported, result.sources)),
        tuple(each.message for each in judgement.causes),
        any(each.code != program_failed.RULE.code for each in judgement.causes),
        result.saw_training and not _early_failure(result),
        _early_failure(result),
    )


def _early_failure(result: RunResult) -> str | None:
    if result.status is not Status.RAISED or result.steps:
        return None
    messages = (each.message for each in result.diagnostics if each.code == program_failed.RULE.code)
    return next(messages, "the program raised").partition("\n")[0]


def title_of(target: Target) -> str:
    return target.qualname or os.path.basename(target.path)


def _with_imports(request: RunRequest) -> dict[str, Content]:
    """The file and the user's modules that it imports, nearest first. One that makes no tensor still steers a run."""
    project = Project([request.directory or "."])
    project.set_buffers(dict(request.buffers))
    contents: dict[str, Content] = {}
    paths = [request.file]
    for path in paths:
        if len(contents) < _MOST_IMPORTS and (source := project.read(path)):
            contents[path] = source.content
            found = (project.find_module(name, level, path) for name, level in _imports(source))
            paths += [each for each in dict.fromkeys(found) if each and each not in paths and not is_installed(each)]
    return contents


def _imports(source: SourceFile) -> Iterator[tuple[str, int]]:
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or "", node.level
            yield from ((".".join(filter(None, (node.module, alias.name))), node.level) for alias in node.names)

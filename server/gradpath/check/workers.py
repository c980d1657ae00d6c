"""Sharing files out among processes, and surviving one that dies."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gradpath.check.cache import Inputs, summarise
from gradpath.check.checker import FileResult, check_file
from gradpath.check.deep_stack import DeepStack, collect_garbage
from gradpath.project import Project

Checked = tuple[FileResult, Inputs]

_LARGEST_BATCH = 16
_MOST_PROCESSES = 61  # Windows can wait on no more.

_worker: tuple[Project, DeepStack]


def check_in_turn(paths: Sequence[str], project: Project) -> Iterator[Checked]:
    for path in paths:
        collect_garbage()
        result, dependencies = check_file(path, project)
        yield result, summarise(dependencies, project)


def check_in_workers(paths: Sequence[str], project: Project, jobs: int) -> Iterator[Checked]:
    """Yields each file's result, in no fixed order."""
    pending = dict.fromkeys(paths)
    while pending:
        for checked in _until_one_dies(list(pending), project, jobs):
            del pending[checked[0].path]
            yield checked
        if pending:
            # One file alone shows whether it is the killer, and makes sure of progress.
            path = next(iter(pending))
            del pending[path]
            died = FileResult(path, error="the process that checked it was killed"), Inputs()
            yield from list(_until_one_dies([path], project, 1)) or [died]


def _until_one_dies(paths: list[str], project: Project, jobs: int) -> Iterator[Checked]:
    import multiprocessing
    from concurrent.futures import as_completed
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # Neighbours go together because they import the same modules.
    size = max(min(len(paths) // (4 * jobs), _LARGEST_BATCH), 1)
    context = multiprocessing.get_context("spawn")
    arguments = project.roots, project.environment.python, os.getcwd()
    with _away_from_the_users_files():
        pool = ProcessPoolExecutor(min(jobs, _MOST_PROCESSES), context, _start, arguments)
    with pool:
        try:
            with _away_from_the_users_files():
                batches = [pool.submit(_check, paths[start : start + size]) for start in range(0, len(paths), size)]
            for batch in as_completed(batches):
                yield from batch.result()
        except BrokenProcessPool:
            return


@contextmanager
def _away_from_the_users_files() -> Iterator[None]:
    """Leave the working folder for a while.

    A spawned process imports from its working folder first, and would run the user's `signal.py`.
    """
    home = os.getcwd()
    os.chdir(os.path.dirname(os.__file__))
    try:
        yield
    finally:
        os.chdir(home)


def _start(roots: tuple[str, ...], python: str | None, folder: str) -> None:
    global _worker
    os.chdir(folder)  # A version manager's `python` goes by it. The search path is the parent's by now.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _worker = Project(roots, python), DeepStack()
    _worker[0].prepare_for_batch()


def _exit_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _check(paths: list[str]) -> list[Checked]:
    project, stack = _worker
    return stack.submit(lambda: list(check_in_turn(paths, project))).result()

"""Checking many files and their callers, through the cache and on several cores."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Sequence

from gradpath.check.cache import ResultCache
from gradpath.check.checker import FileResult
from gradpath.check.workers import check_in_turn, check_in_workers
from gradpath.index import Callers
from gradpath.project import Project
from gradpath.project.catalogue import Extent

_BYTES_WORTH_A_PROCESS = 150_000


def callers_of(paths: Sequence[str], project: Project) -> list[str]:
    """The other files whose check may find a cause in these."""
    checked, callers, found = set(paths), Callers(project), dict[str, None]()
    by_extent: dict[Extent, list[str]] = {}
    for path in paths:
        by_extent.setdefault(project.extent_of(path), []).append(path)
    for members in by_extent.values():
        others = set(project.search(members[0], "")) - checked
        for path in members:
            if others:
                found |= dict.fromkeys(each for each in callers.of(path) if each not in checked)
                others -= found.keys()
    return list(found)


def check_files(
    paths: Sequence[str],
    project: Project,
    jobs: int | None,
    use_cache: bool,
    on_progress: Callable[[int], None] = lambda done: None,
) -> list[FileResult]:
    """The results in the order of `paths`. With `jobs` None, as many processes run as pay for their start."""
    cache = ResultCache(project) if use_cache else None
    results = {path: result for path in paths if cache and (result := cache.get(path))}
    missing = [path for path in paths if path not in results]
    jobs = min(jobs or _useful_jobs(missing), len(missing))
    checked = check_in_workers(missing, project, jobs) if jobs > 1 else check_in_turn(missing, project)
    for result, inputs in checked:
        results[result.path] = result
        on_progress(len(results))
        if cache:
            cache.put(result, inputs)
    if cache:
        cache.save()
    return [results[path] for path in paths]


def _useful_jobs(paths: Sequence[str]) -> int:
    size = 0
    for path in paths:
        with contextlib.suppress(OSError):
            size += os.path.getsize(path)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(min(cores, size // _BYTES_WORTH_A_PROCESS), 1)

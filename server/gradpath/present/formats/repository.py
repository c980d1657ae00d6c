"""Paths as a code host wants them: from the root of the repository, whichever folder the command ran in."""

from __future__ import annotations

import os

from gradpath.project.imports import ancestors


def repository_root() -> str:
    """The nearest checkout that holds the working folder, or else GitHub's workspace, or else that folder."""
    folders = list(ancestors(os.getcwd()))
    checkouts = [each for each in folders if os.path.exists(os.path.join(each, ".git"))]
    workspace = os.path.realpath(os.environ.get("GITHUB_WORKSPACE", ""))
    return checkouts[0] if checkouts else workspace if workspace in folders else folders[0]


def path_in_repository(path: str) -> str:
    """The path with forward slashes. It stays absolute if it lies outside."""
    return path.removeprefix(os.path.join(repository_root(), "")).replace(os.sep, "/")

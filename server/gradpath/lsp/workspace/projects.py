"""Each thread's own projects, since a `Project` serves one thread at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from gradpath.lsp.workspace.folders import Disk, Folder, Folders
from gradpath.lsp.workspace.open_files import OpenFiles
from gradpath.project import Project
from gradpath.project.environment import Environment
from gradpath.source.file import Content

P = TypeVar("P", bound=Project)


class Scene(NamedTuple):
    """The workspace at one moment. It is taken on the protocol loop, and any thread may hold it."""

    folder: Folder
    buffers: dict[str, Content]
    disk: Disk
    environments: frozenset[Environment]
    """Those of all the folders. Each folder has its own, which is replaced with its interpreter."""

    @classmethod
    def around(cls, path: str, files: OpenFiles, folders: Folders) -> Scene:
        return cls(folders.of(path), files.contents(), folders.disk, frozenset(each.environment for each in folders))


class Projects(Generic[P]):
    """One thread's project for each folder. Threads share only what is known of the installed packages."""

    def __init__(self, make: Callable[[tuple[str, ...]], P]) -> None:
        self._make = make
        self._disk: Disk | None = None
        self.by_environment: dict[Environment, P] = {}

    def at(self, scene: Scene) -> P:
        """The project of the scene's folder, brought up to date."""
        folder = scene.folder
        projects = {key: project for key, project in self.by_environment.items() if key in scene.environments}
        if scene.disk != self._disk:
            for project in projects.values():
                project.rescan()
        if folder.environment not in projects:
            projects[folder.environment] = self._make(folder.roots)
        self.by_environment, self._disk = projects, scene.disk
        project = projects[folder.environment]
        project.environment, project.configuration = folder.environment, folder.configuration
        project.set_buffers(scene.buffers)
        return project

"""jedi, kept from importing anything, from touching `sys.path`, and from its cache of pickles."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

import jedi
import parso.cache
from jedi.api.environment import InterpreterEnvironment
from jedi.inference.compiled import access
from jedi.inference.compiled.subprocess import InferenceStateSameProcess, functions

_SETUPTOOLS_FINDERS = "__editable___"
"""The prefix of the modules of setuptools' editable finders. They only look a name up in a table."""


def project(search_path: list[str]) -> Any:
    return jedi.Project(search_path[0], sys_path=search_path, smart_sys_path=False)


def script(project: Any, **source: Any) -> Any:
    return jedi.Script(project=project, environment=_Environment(), **source)


class _Environment(InterpreterEnvironment):  # type: ignore[misc]
    def get_inference_state_subprocess(self, inference_state: Any) -> Any:
        return _Modules(inference_state)


class _Modules(InferenceStateSameProcess):  # type: ignore[misc]
    def get_module_info(
        self, string: str, full_name: str, sys_path: list[str] | None = None, path: list[str] | None = None, **_: Any
    ) -> tuple[Any, bool | None]:
        """The module's source, and whether it is a package: None if there is no such module.

        jedi would swap `sys.path` under our other threads, and ask every import hook, of which some run a build.
        """
        if string == full_name and string in sys.builtin_module_names:
            return None, False
        spec = PathFinder.find_spec(string, list(sys_path or path or ())) or _find_editable(full_name)
        if spec is None:
            return None, None
        if spec.loader is None:
            # Iterating would search again, in our own `sys.path`.
            folders = getattr(spec.submodule_search_locations, "_path", [])
            return functions.ImplicitNSInfo(full_name, folders), True
        try:
            source, is_package = functions._from_loader(spec.loader, spec.name)
        except ImportError:
            return None, None
        return source, is_package

    def load_module(self, dotted_name: str, sys_path: list[str]) -> Any:
        """A module that is already imported, if any.

        jedi would import a compiled one, and so the packages above it, which may be an editable workspace.
        """
        module = sys.modules.get(dotted_name)
        return module and self.create_simple_object(module)


def _find_editable(name: str) -> ModuleSpec | None:
    finders = (each for each in sys.meta_path if each.__module__.startswith(_SETUPTOOLS_FINDERS))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


def _do_nothing(*_: Any, **__: Any) -> None:
    return None


jedi.settings.auto_import_modules = []
# jedi imports whatever module a compiled object names as its home.
access.__import__ = _do_nothing
# Loading a pickle can run code, and no setting turns parso's off. Its trees still stay in memory.
parso.cache._load_from_file_system = _do_nothing
parso.cache._save_to_file_system = _do_nothing
parso.cache._remove_cache_and_update_lock = _do_nothing

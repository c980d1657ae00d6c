"""Installed base classes are read by jedi, which left alone would import code and load pickles."""

import importlib.machinery
import pickle
import sys
import types
from pathlib import Path

import jedi
import parso.cache
import pytest

from gradpath.project.environment import Environment, ask_search_path
from support.programs import write

ZOO = {
    "zoo/__init__.py": "from .cats import Cat",
    "zoo/cats.py": "from zoo.base import Animal\nclass Feline(Animal): ...\nclass Cat(Feline): ...",
    "zoo/base.py": "class Animal: ...",
}
LINEAGE = ("zoo.cats.Feline", "zoo.base.Animal")


@pytest.fixture
def site(tmp_path):
    write(tmp_path / "site", ZOO)
    return tmp_path / "site"


def ancestors(dotted, folder):
    environment = Environment(None)
    environment.search_path = [str(folder)]
    return environment.ancestors(dotted)


def trap(folder):
    return f"open({str(folder / 'ran')!r}, 'w')\n"


def test_they_are_read_and_never_run(site):
    write(site, {name: trap(site) + text for name, text in ZOO.items()})
    assert ancestors("zoo.Cat", site) == LINEAGE
    assert ancestors("absent.Cat", site) == ()
    assert not (site / "ran").exists()


def test_an_editable_package_is_read_but_not_imported_for_its_compiled_module(site, tmp_path, monkeypatch):
    class EditableFinder:
        __module__ = "__editable___mine_1_0_finder"

        @staticmethod
        def find_spec(name, path=None, target=None):
            return importlib.machinery.PathFinder.find_spec(name, [str(tmp_path)]) if name == "mine" else None

    compiled = f"mine/native{importlib.machinery.EXTENSION_SUFFIXES[0]}"
    write(tmp_path, {"mine/__init__.py": trap(site) + "class Own: ...", compiled: ""})
    write(site, {"plugin.py": "import mine.native\nclass Plugin(mine.native.Base, mine.Own): ..."})
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, EditableFinder])
    assert ancestors("plugin.Plugin", site) == ("mine.Own",)
    assert not (site / "ran").exists()


def test_an_import_hook_is_not_asked_for_it_may_run_a_build(site, monkeypatch):
    asked = []

    class Rebuilder:
        @staticmethod
        def find_spec(name, path=None, target=None):
            asked.append(name)

    write(site, {"plugin.py": "import built\nfrom zoo import Cat\nclass Plugin(built.Base, Cat): ..."})
    monkeypatch.setattr(sys, "meta_path", [Rebuilder, *sys.meta_path])
    assert ancestors("plugin.Plugin", site) == ("zoo.cats.Cat", *LINEAGE)
    assert not {"built", "zoo", "plugin"} & set(asked)


def test_the_home_that_a_compiled_class_names_is_not_imported(site, tmp_path, monkeypatch):
    loaded = types.ModuleType("native")
    loaded.Base = type("Base", (), {"__module__": "home_of_base"})
    monkeypatch.setitem(sys.modules, "native", loaded)
    write(site, {f"native{importlib.machinery.EXTENSION_SUFFIXES[0]}": ""})
    write(site, {"plugin.py": "from native import Base\nclass Plugin(Base): ..."})
    write(tmp_path, {"workspace/home_of_base.py": trap(site)})
    monkeypatch.syspath_prepend(tmp_path / "workspace")
    assert [name.rpartition(".")[2] for name in ancestors("plugin.Plugin", site)] == ["Base"]
    assert not (site / "ran").exists()


def test_namespace_packages_are_followed(site):
    write(site, {"spaced/inner/kinds.py": "from zoo import Cat\nclass Kind(Cat): ..."})
    assert ancestors("spaced.inner.kinds.Kind", site) == ("zoo.cats.Cat", *LINEAGE)


def test_other_threads_keep_their_own_search_path(site, monkeypatch):
    seen = []

    def onlooker(folder):
        seen.append(sys.path)
        raise ImportError

    monkeypatch.setattr(sys, "path_hooks", [onlooker, *sys.path_hooks])
    assert ancestors("zoo.Cat", site) == LINEAGE
    assert {id(each) for each in seen} == {id(sys.path)}


def test_no_pickle_is_written(site, tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path / "trees"))
    assert ancestors("zoo.Cat", site) == LINEAGE
    assert not (tmp_path / "trees").exists()


def test_no_pickle_is_loaded(site, tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return exec, (trap(site),)

    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path / "trees"))
    for name in ZOO:
        planted = parso.cache._get_hashed_path(parso.load_grammar()._hashed, site / name, tmp_path / "trees")
        Path(planted).write_bytes(pickle.dumps(Trap()))
    assert ancestors("zoo.Cat", site) == LINEAGE
    assert not (site / "ran").exists()


def test_asking_an_interpreter_for_its_path_runs_nothing_in_the_working_folder(tmp_path, monkeypatch):
    write(tmp_path, {f"{name}.py": trap(tmp_path) for name in ("linecache", "warnings", "sitecustomize")})
    monkeypatch.chdir(tmp_path)
    assert str(Path(pytest.__file__).parents[1]) in ask_search_path(sys.executable)
    assert not (tmp_path / "ran").exists()

"""Loading configuration files, and building the objects that they describe."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from gradpath.analysis.python import containers
from gradpath.analysis.python.calls.escapes import unknown_call
from gradpath.analysis.python.wiring.lookups import locate
from gradpath.analysis.python.wiring.settings import declared, settings
from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.values import (
    NONE,
    Call,
    Const,
    External,
    Key,
    Mapping,
    Native,
    Seq,
    Value,
    alternatives,
    is_constant,
    text_of,
)
from gradpath.index.configs import Table, compose, gist_of, keys_in, read_table, referred_to
from gradpath.source.skimming import Readable
from gradpath_rules import guesses

FUNCTIONS = Registry[FunctionModel]()
_MOST_COMPARED = 60
_MOST_OFFERED = 4
_DEEPEST = 12
_MOST_ENTRIES = 2_000
_YAML = (".yaml", ".yml")


@FUNCTIONS.on("builtins.open", "io.open", "codecs.open")
def _open(m: Machine, call: Call) -> Value:
    assert m.world is not None
    m.world.opened = text_of(call.argument(0, "file"))
    file = m.values.untracked()
    file.is_neutral_context = True
    return file


@FUNCTIONS.on("os.path.join", "os.path.abspath", "os.path.expanduser")
def _path(m: Machine, call: Call) -> Value:
    """The end of a path is enough to find a file by."""
    parts = [text_of(part) for part in call.args]
    return Const("/".join(part or "*" for part in parts)) if parts and parts[-1] else m.values.untracked()


@FUNCTIONS.on("yaml.load", "yaml.safe_load", "yaml.full_load", "yaml.unsafe_load")
def _load_yaml(m: Machine, call: Call) -> Value:
    return _loaded(m, call, m.world.opened if m.world else None, _YAML)


@FUNCTIONS.on("omegaconf.OmegaConf.load")
def _load_path(m: Machine, call: Call) -> Value:
    return _loaded(m, call, text_of(call.argument(0)), _YAML)


@FUNCTIONS.on("json.load", "json.loads")
def _load_json(m: Machine, call: Call) -> Value:
    path = m.world.opened if m.world else None
    if not path and not guesses.CONFIG_FILE.search(_context(m, call)):
        return m.values.untracked()  # Most JSON is data.
    return _loaded(m, call, path, (".json",))


def _context(m: Machine, call: Call) -> str:
    function = m.stack.frame.function
    return f"{function.name if function else ''} {m.stack.scope.source.line(call.site.lineno).partition('#')[0]}"


def _loaded(m: Machine, call: Call, written: str | None, suffixes: tuple[str, ...]) -> Value:
    assert m.world is not None
    paths = [path for path in m.world.index.configs_mentioning(":") if path.endswith(suffixes)]
    named = _named(paths, written) if written else None
    rivals = [path for path in paths if not named or os.path.dirname(path) == os.path.dirname(named)]
    candidates = list(dict.fromkeys([*filter(None, [named]), *_best_fitting(m, rivals)]))
    if not candidates or (written and not named):
        return m.values.untracked()
    path = m.world.pick(f"config at {m.stack.path}:{call.site.lineno}", _unlike_each_other(m, candidates))
    return _Converter(m, read_table(m.files.project, path)).whole()


def _named(paths: list[str], written: str) -> str | None:
    """The file whose path ends most like the written one."""
    parts = written.replace("\\", "/").split("/")
    tails = (os.path.join(os.sep, *parts[start:]) for start in range(len(parts)))
    return next((path for tail in tails for path in paths if path.endswith(tail)), None)


def _best_fitting(m: Machine, paths: list[str]) -> list[str]:
    """Those whose keys the program uses most."""
    sources = m.files.source, m.stack.scope.source
    fits = {path: _fit(m, path, sources) for path in paths[:_MOST_COMPARED]}
    return sorted((path for path in fits if fits[path]), key=lambda path: -fits[path])[:_MOST_OFFERED]


def _unlike_each_other(m: Machine, paths: list[str]) -> list[str]:
    """Files that differ only in numbers, flags and folders make the same world, so the first stands for them all."""
    gists = [gist_of(m.files.project, path) for path in paths]
    return [path for index, path in enumerate(paths) if gists[index] not in gists[:index]]


def _fit(m: Machine, path: str, sources: tuple[Readable, Readable]) -> int:
    """A program may load its files many times over, and a list of classes has a thousand keys."""
    if (path, sources) not in m.files.lazy:
        keys = keys_in(m.files.project, path)
        m.files.lazy[path, sources] = sum(sources[0].mentions(key) or sources[1].mentions(key) for key in keys)
    count: int = m.files.lazy[path, sources]
    return count


class _Converter:
    def __init__(self, m: Machine, root: Table) -> None:
        self._m, self._root, self._entries = m, root, 0

    def whole(self) -> Value:
        return self._value(self._root, "", 0) if self._root else self._m.values.untracked()

    def _value(self, data: Any, name: str, depth: int) -> Value:
        m = self._m
        self._entries += 1
        if isinstance(data, str) and ("${" in data or data == "???") and depth < _DEEPEST:
            return self._value(referred_to(data, self._root), name, depth + 1)
        if depth >= _DEEPEST or self._entries > _MOST_ENTRIES:
            return m.values.untracked()
        if isinstance(data, dict):
            table = settings(m)
            table.fields |= {key: self._value(each, f"{name}.{key}", depth + 1) for key, each in data.items()}
            return table
        if isinstance(data, list):
            if all(isinstance(each, (int, float)) for each in data):
                return m.values.several("list", m.values.plain)
            members = (self._value(each, f"{name}.{index}", depth + 1) for index, each in enumerate(data))
            return m.values.sequence("list", members)
        if name.endswith("_") and isinstance(data, bool):
            return Const(data)  # It is a directive to hydra, such as `_partial_`.
        is_scalar = data is None or isinstance(data, (str, int, float))
        return declared(m, name, Const(data)) if is_scalar else m.values.untracked()


@FUNCTIONS.on(
    "easydict.EasyDict",
    "munch.Munch",
    "munch.munchify",
    "munch.Munch.fromDict",
    "addict.Dict",
    "yacs.config.CfgNode",
    "fvcore.common.config.CfgNode",
    "box.Box",
    "ml_collections.ConfigDict",
    "omegaconf.DictConfig",
    "omegaconf.OmegaConf.create",
    "omegaconf.OmegaConf.to_container",
)
def _wrapped(m: Machine, call: Call) -> Value:
    if call.args:
        return call.args[0] if type(call.args[0]) is Mapping else m.values.untracked()
    table = settings(m)
    table.fields |= {name: declared(m, name, value) for name, value in call.keywords.items()}
    table.fields["clone"] = Native(lambda _: table)
    return table


@FUNCTIONS.on("omegaconf.OmegaConf.merge")
def _merge(m: Machine, call: Call) -> Value:
    whole = settings(m)
    for part in (option for each in call.args for option in alternatives(each) if type(option) is Mapping):
        whole.fields |= part.fields
    return whole


@FUNCTIONS.on("hydra.main")
def _hydra_main(m: Machine, call: Call) -> Value:
    folder, name = text_of(call.argument(0, "config_path")) or "", text_of(call.argument(1, "config_name")) or ""
    written = "/".join(filter(None, (folder, name)))

    def start(task: Value, started: Call) -> Value:
        return m.call(task, started if started.args else started.with_args(_composed(m, written)))

    return Native(lambda decorating: Native(partial(start, decorating.argument(0) or NONE)))


def _composed(m: Machine, written: str) -> Value:
    assert m.world is not None
    paths = m.world.index.configs_mentioning("")
    path = _named(paths, written if written.endswith(_YAML) else f"{written}.yaml")
    return _Converter(m, compose(m.files.project, path, paths, m.world.pick) if path else {}).whole()


@FUNCTIONS.on("hydra.utils.instantiate", "hydra.utils.call")
def _instantiate(m: Machine, call: Call) -> Value:
    config = call.argument(0, "config")
    if type(config) is Mapping and (older := text_of(config.fields.get("class") or config.fields.get("target"))):
        # Before 1.0, hydra kept the arguments apart, and built nothing inside them.
        given = {
            key: each for key, each in getattr(config.fields.get("params"), "fields", {}).items() if type(key) is str
        }
        return m.call(locate(m, older, call), call.with_args(*call.args[1:])._replace(keywords=given | call.keywords))
    if type(config) is not Mapping or not (target := text_of(config.fields.get("_target_"))):
        return unknown_call(m, None, call)
    given = {key: value for key, value in config.fields.items() if type(key) is str} | call.keywords
    is_recursive = not is_constant(given.get("_recursive_"), False)
    keywords = {
        key: _built(m, value, call) if is_recursive else value
        for key, value in given.items()
        if not (key.startswith("_") and key.endswith("_"))
    }
    made = call.with_args(*call.args[1:])._replace(keywords=keywords)
    if is_constant(given.get("_partial_"), True):
        return m.call(External("functools.partial"), made.with_args(locate(m, target, call), *made.args))
    return m.call(locate(m, target, call), made)


def _built(m: Machine, value: Value, call: Call) -> Value:
    if type(value) is Seq and value.items.exact:
        return m.values.sequence(value.type, (_built(m, each, call) for each in value.items.values))
    if type(value) is not Mapping or not value.is_settings:
        return value
    if "_target_" in value.fields:
        return _instantiate(m, Call(call.site, [value], {}))
    table = settings(m)
    for key, each in value.fields.items():
        if type(key) is not Key:
            containers.put(m, table, Const(key), _built(m, each, call), call.site)
    return table

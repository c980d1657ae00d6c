"""Objects that hold a model's settings: which class a parameter means, and how to make its model small."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import re
from collections.abc import Mapping
from typing import Any

from .needs import Need

CONFIG = re.compile(r"(config|configuration|cfg|conf|args|opts?|options|hparams|params|settings)$", re.IGNORECASE)

_MOST_CLASSES = 3
_WIDE = 256
_LAYERS = re.compile(r"(^|_)(layers?|depths?|blocks)$")
_INNER = re.compile(r"intermediate|ffn|d_?ff|d_inner|mlp_dim|feed_?forward")
_HEADS = re.compile(r"(^|_)heads?$")
_SHARED = re.compile("key_value|kv")
_WIDTH = re.compile(r"^(hidden_(size|dim)|d_model|n_embd|embed(ding)?_dim|dim|width)$")


def config_expressions(need: Need, owner: type | None, namespace: Mapping[str, Any]) -> list[str]:
    """Each likely class with its defaults and with smaller sizes, which come first for a wide model."""
    found = []
    for name, kind in _classes(need, owner, namespace)[:_MOST_CLASSES]:
        with contextlib.suppress(Exception):
            default = kind()
            narrow, shallow = (_smaller(name, default, each) for each in (True, False))
            found += [narrow, shallow, f"{name}()"] if _is_wide(default) else [f"{name}()", narrow, shallow]
    return list(dict.fromkeys(found))


def spell_config(config: object, namespace: Mapping[str, Any]) -> str:
    """Its class, with the sizes that differ from the defaults. Raises what the class does, if it has none."""
    default, changes = type(config)(), []
    for field, value in _fields(config).items():
        if CONFIG.search(type(value).__name__):
            changes.append(f"{field}={spell_config(value, namespace)}")
        elif type(value) in (int, bool) and value != getattr(default, field, value):
            changes.append(f"{field}={value}")
    return f"{_name_of(type(config), namespace)}({', '.join(changes)})"


def shallower(need: Need) -> list[str]:
    """What makes a model small, if the parameter's default is a number of layers."""
    if not _LAYERS.search(need.name):
        return []
    if isinstance(need.default, (tuple, list)):
        return [repr((1,) * len(need.default))] if all(type(each) is int for each in need.default) else []
    return ["2"] if type(need.default) is int and need.default > 2 else []


def _is_wide(config: object) -> bool:
    return any(
        value > _WIDE and bool(_WIDTH.search(field))
        if type(value) is int
        else _is_part(value, config) and _is_wide(value)
        for field, value in _fields(config).items()
    )


def _is_part(value: object, config: object) -> bool:
    return bool(CONFIG.search(type(value).__name__)) and type(value) is not type(config)


def _name_of(kind: type, namespace: Mapping[str, Any]) -> str:
    imported = f"__import__({kind.__module__!r}, fromlist=['_']).{kind.__name__}"
    return next((name for name, each in namespace.items() if each is kind), imported)


def _fields(config: object) -> dict[str, object]:
    return {name: getattr(config, name) for name in inspect.signature(type(config)).parameters if hasattr(config, name)}


def _classes(need: Need, owner: type | None, namespace: Mapping[str, Any]) -> list[tuple[str, type]]:
    declared = [need.kind, *(value for base in (owner.__mro__ if owner else ()) for value in vars(base).values())]
    words = re.findall(r"\w+", need.annotation)
    classes = {name: each for name, each in namespace.items() if isinstance(each, type) and CONFIG.search(name)}
    if need.kind and need.kind not in classes.values() and CONFIG.search(need.kind.__name__):
        classes[_name_of(need.kind, namespace)] = need.kind

    def rank(name: str) -> tuple[bool, int, int, int]:
        is_declared = name in words or any(classes[name] is each for each in declared)
        shared = len(list(itertools.takewhile(bool, map(str.__eq__, name, owner.__name__ if owner else ""))))
        return not is_declared, -sum(hasattr(classes[name], each) for each in need.attributes), -shared, len(name)

    return [(name, classes[name]) for name in sorted(classes, key=rank)]


def _smaller(name: str, default: object, narrow: bool) -> str:
    """Fewer layers and, with `narrow`, fewer heads of the same size, so that the sizes still divide each other."""
    fields = _fields(default)
    sizes = {field: value for field, value in fields.items() if type(value) is int}
    changes: dict[str, object] = {field: 2 for field, size in sizes.items() if _LAYERS.search(field) and size > 2}
    changes |= {field: 64 for field, size in sizes.items() if _INNER.search(field) and size > 64}
    heads = {field: size for field, size in sizes.items() if _HEADS.search(field) and size > 2}
    if narrow and heads:
        most = max(heads.values())
        widths = {field: size for field, size in sizes.items() if _WIDTH.search(field)}
        changes |= {field: 1 if size < most and _SHARED.search(field) else 2 for field, size in heads.items()}
        changes |= {field: max(size // most, 1) * 2 for field, size in widths.items()}
    for field, value in fields.items():
        if _is_part(value, default):
            inner = _smaller(f"type({name}().{field})", value, narrow)
            changes |= {} if inner.endswith("()") else {field: inner}
    return f"{name}({', '.join(f'{field}={value}' for field, value in changes.items())})"

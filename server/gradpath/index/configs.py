"""Reading a project's YAML and JSON configuration files, and composing them as hydra does."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from gradpath.project import Project

Table = dict[Any, Any]
Pick = Callable[[str, Sequence[str]], str]
"""It chooses one answer to a question, and may note the others."""

_KEY = re.compile(r'^ {0,4}"?([^\W\d]\w*)"? *:', re.MULTILINE)
"""A number is an entry of a list, such as of classes, and no setting."""
_LINE_COMMENT = re.compile(r"(?:^|\s)//.*", re.MULTILINE)
_IS_GLOBAL = re.compile(r"#\s*@package\s+_global_")
_REFERENCE = re.compile(r"\$\{([\w.]+)\}")
_MOST_INCLUDES = 64
_MOST_BRACKETS = 1_000
"""More are data, and the parser takes quadratic time if they are nested."""
_SUFFIXES = (".yaml", ".yml")


def read_table(project: Project, path: str) -> Table:
    """The file's top-level table, or an empty one if it has none. Do not change it."""
    content = project.content(path)
    return _parsed(content, path.endswith(".json")) if isinstance(content, str) else {}


def keys_in(project: Project, path: str) -> set[str]:
    content = project.content(path)
    return set(_KEY.findall(content)) if isinstance(content, str) else set()


def gist_of(project: Project, path: str) -> object:
    """Returns the file's table without its numbers, flags and folders."""
    content = project.content(path)
    return _gist(content, path.endswith(".json")) if isinstance(content, str) else None


@lru_cache(maxsize=256)
def _gist(text: str, is_json: bool) -> list[object]:
    gist: list[object] = []
    pending: list[Any] = [_parsed(text, is_json)]
    while pending and len(gist) < len(text):  # Anchors may put a table inside itself.
        value = pending.pop()
        if isinstance(value, dict):
            gist.append(list(value))
            pending += value.values()
        elif isinstance(value, list) and not all(isinstance(each, (int, float)) for each in value):
            gist.append(len(value))
            pending += value
        else:
            is_name = isinstance(value, str) and ("/" not in value or value.endswith((*_SUFFIXES, ".json", ".py")))
            gist.append(value if is_name else None)
    return gist


@lru_cache(maxsize=256)
def _parsed(text: str, is_json: bool) -> Table:
    import yaml  # Most checks read no configuration.

    if text.count("[") + text.count("{") > _MOST_BRACKETS:
        return {}
    try:
        # JSON is YAML, once it is without tabs and the comments that some projects allow.
        table = yaml.safe_load(_LINE_COMMENT.sub("", text).expandtabs() if is_json else text)
    except Exception:  # A wrong tag raises all sorts.
        return {}
    return table if isinstance(table, dict) else {}


def compose(project: Project, path: str, configs: Sequence[str], pick: Pick, seen: set[str] | None = None) -> Table:
    """The file's table over those that its `defaults` list names. Each group's other files are offered to `pick`."""
    own, folder, composed = read_table(project, path), os.path.dirname(path), Table()
    defaults, seen = own.get("defaults"), set() if seen is None else seen
    seen.add(path)
    for entry in defaults if isinstance(defaults, list) else ():
        group, name = next(iter(entry.items()), ("", None)) if isinstance(entry, dict) else ("", entry)
        group = str(group).split(" ")[-1].partition("@")[0].strip("/")
        if not isinstance(name, str):
            continue
        members = {_stem(each): each for each in configs if os.path.dirname(each) == os.path.join(folder, group)}
        wanted = os.path.join(folder, group, _stem(name, keep_folder=True))
        found = next((wanted + suffix for suffix in _SUFFIXES if wanted + suffix in configs), None)
        if group and members and (found or name == "???"):
            found = (
                members.get(pick(group, list(dict.fromkeys([*([_stem(name)] if found else []), *members])))) or found
            )
        if found and found not in seen and len(seen) < _MOST_INCLUDES:
            table = compose(project, found, configs, pick, seen)
            is_global = group in table or _IS_GLOBAL.search(str(project.content(found)))
            for key in reversed(group.split("/")) if group and not is_global else ():
                table = {key: table}
            composed = merged(composed, table)
    return merged(composed, {key: value for key, value in own.items() if key != "defaults"})


def merged(base: Table, over: Table, done: dict[tuple[int, int], Table] | None = None) -> Table:
    """Anchors may share a table many times over, or put it inside itself, so each pair is merged once."""
    done = {} if done is None else done
    if (id(base), id(over)) not in done:
        both = done[id(base), id(over)] = dict(base)
        for key, value in over.items():
            is_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
            both[key] = merged(base[key], value, done) if is_nested else value
    return done[id(base), id(over)]


def referred_to(text: str, root: Table) -> Any:
    """The entry that `${a.b}` names. It is `...` if that cannot be told."""
    reference, value = _REFERENCE.fullmatch(text), root
    for key in reference[1].split(".") if reference else [""]:
        value = value.get(key, ...) if isinstance(value, dict) else ...
    return value


def _stem(path: str, keep_folder: bool = False) -> str:
    name = path if keep_folder else os.path.basename(path)
    return name.removesuffix(".yaml").removesuffix(".yml")

"""Settings that are declared with a default: command-line arguments, and the entries of configuration files."""

from __future__ import annotations

import ast
from functools import partial

from gradpath.analysis.state.machine import FunctionModel, Machine
from gradpath.analysis.state.registry import Registry
from gradpath.analysis.state.syntax import Syntax
from gradpath.analysis.state.values import (
    FALSE,
    NONE,
    TRUE,
    Call,
    Const,
    Instance,
    Key,
    Mapping,
    Native,
    Seq,
    Value,
    text_of,
)

FUNCTIONS = Registry[FunctionModel]()
_SWITCHES = {"store_true": FALSE, "store_false": TRUE}
_GROUPS = ("add_argument_group", "add_mutually_exclusive_group", "add_subparsers", "add_parser")


def declared(m: Machine, name: str, default: Value) -> Value:
    """Returns a setting's value in this world. A number stays unknown, unless it may be a switch."""
    world = m.world
    assert world is not None
    if text := text_of(default):
        return world.setting(name, text)
    if type(default) is not Const:
        return default if type(default) is Seq and all(map(text_of, default.items.values)) else m.values.untracked()
    if type(default.value) is float or (type(default.value) is int and default.value not in (0, 1)):
        return m.values.plain()
    world.has_flags = True
    if world.takes_defaults:
        return default
    return m.values.plain() if type(default.value) is int else m.values.untracked()


def assigned(m: Machine, name: str, value: Const, site: Syntax) -> Value:
    """A file's top level gives a default, which a configuration file may replace. The checked one gives a value."""
    target = ast.unparse(site.targets[0]) if isinstance(site, ast.Assign) else name
    return value if m.in_checked_file else declared(m, target, value)


def settings(m: Machine) -> Mapping:
    """Returns an empty set of settings, to which code that is not followed may add."""
    mapping = m.values.mapping()
    mapping.fields[Key.OPEN] = m.values.untracked()
    mapping.is_settings = True
    return mapping


@FUNCTIONS.on(
    "argparse.ArgumentParser",
    "configargparse.ArgumentParser",
    "configargparse.ArgParser",
    "jsonargparse.ArgumentParser",
)
def _parser(m: Machine, call: Call) -> Value:
    parser, values = Instance(m.builder.tick(), m.conditions.guard, None), settings(m)
    parents = call.keywords.get("parents")
    for parent in parents.items.values if type(parents) is Seq else ():
        if type(parent) is Instance and type(inherited := parent.fields.get("_defaults")) is Mapping:
            values.fields.update(inherited.fields)
    parser.fields = {
        "_defaults": values,
        "add_argument": Native(partial(_add_argument, m, values)),
        "set_defaults": Native(partial(_set_defaults, m, values)),
        "parse_args": Native(lambda _: values),
        "parse_known_args": Native(lambda _: m.values.sequence("tuple", (values, m.values.untracked()))),
        **dict.fromkeys(_GROUPS, Native(lambda _: parser)),
    }
    return parser


def _add_argument(m: Machine, values: Mapping, call: Call) -> Value:
    flags = [flag for flag in map(text_of, call.args) if flag]
    spelling = next((flag for flag in flags if flag.startswith("--")), flags[0] if flags else "")
    name = text_of(call.keywords.get("dest")) or spelling.lstrip("-").replace("-", "_")
    default = call.keywords.get("default") or _SWITCHES.get(text_of(call.keywords.get("action")) or "")
    choices = call.keywords.get("choices")
    listed = [text for text in map(text_of, choices.items.values) if text] if type(choices) is Seq else []
    is_required = not spelling.startswith("-") or "required" in call.keywords
    if listed and not text_of(default) and (is_required or type(default) is Const):
        default = Const(listed[0])
    elif is_required or call.is_open or ("nargs" in call.keywords and type(default) is not Seq):
        default = m.values.untracked()
    if name:
        m.heap.write(values, name, declared(m, name, default or NONE))
    return m.values.untracked()


def _set_defaults(m: Machine, values: Mapping, call: Call) -> Value:
    for name, value in call.keywords.items():
        m.heap.write(values, name, declared(m, name, value) if type(value) is Const else value)
    return NONE

"""Giving a call's arguments to a function's parameters."""

from __future__ import annotations

from gradpath.analysis.python import containers
from gradpath.analysis.python.calls.definitions import evaluate_in
from gradpath.analysis.python.names.unknowns import annotated_kind, mentions_tensors, unknown_input
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.values import (
    Call,
    Function,
    Scope,
    Symbol,
)


def bind_arguments(m: Machine, function: Function, scope: Scope, call: Call) -> None:
    signature, variables = function.node.args, scope.fields
    positional, keywords = signature.posonlyargs + signature.args, dict(call.keywords)
    trusted = len(call.args) - call.unplaced
    for parameter, value in zip(positional, call.args[:trusted], strict=False):
        variables[parameter.arg] = value
    spread = call.args[trusted:] + [value for name, value in keywords.items() if name.startswith("**")]
    defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults + signature.kw_defaults
    for parameter, default in zip(positional + signature.kwonlyargs, defaults, strict=True):
        name = parameter.arg
        if name in variables:
            continue
        if name in keywords:
            variables[name] = keywords.pop(name)
        elif call.unplaced and default is None and all(type(value) is Symbol for value in spread):
            variables[name] = m.values.copy_of(m.values.as_symbol(m.branches.any_of(spread)) or m.values.untracked())
        elif any(map(m.values.nodes_in, spread)):
            variables[name] = m.values.unknown(m.span(call.site), name, spread, annotated_kind(parameter.annotation))
        elif default in function.defaults and not call.is_open:
            variables[name] = function.defaults[default]
        elif call.is_open and default and not mentions_tensors(parameter.annotation):
            variables[name] = m.values.untracked()
        elif default is None or call.is_open:
            variables[name] = unknown_input(m, name, m.span(call.site), annotated_kind(parameter.annotation))
        else:
            variables[name] = evaluate_in(m, function.scope, default)
    if signature.vararg:
        rest = call.args[min(len(positional), trusted) :]
        variables[signature.vararg.arg] = m.values.sequence("tuple", rest, trusted == len(call.args))
    if signature.kwarg:
        extra = variables[signature.kwarg.arg] = m.values.mapping()
        for name, value in keywords.items():
            if name.startswith("**"):
                containers.update(m, extra, value, call.site)
            else:
                extra.fields[name] = value

"""Giving a call's arguments to a function's parameters."""

from __future__ import annotations

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.values import (
    Call,
    Function,
    Scope,
    Symbol,
)
from gradpath.analysis.language import containers
from gradpath.analysis.language.definitions import evaluate_in
from gradpath.analysis.language.guesses import annotated_kind, outsider


def bind_arguments(m: Machine, function: Function, scope: Scope, call: Call) -> None:
    signature, variables = function.node.args, scope.fields
    positional, keywords = signature.posonlyargs + signature.args, dict(call.keywords)
    trusted = len(call.args) - call.vague
    variables.update((parameter.arg, value) for parameter, value in zip(positional, call.args[:trusted], strict=False))
    spread = [*call.args[trusted:], *(value for name, value in keywords.items() if name.startswith("**"))]
    defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults + signature.kw_defaults
    for parameter, default in zip(positional + signature.kwonlyargs, defaults, strict=True):
        name = parameter.arg
        if name in variables:
            continue
        if name in keywords:
            variables[name] = keywords.pop(name)
        elif call.vague and default is None and all(type(value) is Symbol for value in spread):
            variables[name] = m.twin(m.as_symbol(m.any_of(spread)) or m.datum())
        elif any(m.nodes_in(value) for value in spread):
            variables[name] = m.unknown(m.span(call.site), name, spread, annotated_kind(parameter.annotation))
        elif call.is_open and default:
            variables[name] = m.datum()
        elif default is None:
            variables[name] = outsider(m, name, m.span(call.site), annotated_kind(parameter.annotation))
        else:
            variables[name] = evaluate_in(m, function.scope, default)
    if signature.vararg:
        rest = call.args[min(len(positional), trusted) :]
        variables[signature.vararg.arg] = m.sequence("tuple", rest, trusted == len(call.args))
    if signature.kwarg:
        extra = variables[signature.kwarg.arg] = m.mapping()
        for name, value in keywords.items():
            if name.startswith("**"):
                containers.update(m, extra, value, call.site)
            else:
                extra.fields[name] = value

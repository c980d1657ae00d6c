"""`def`, `lambda` and `class`, and the decorators that matter to gradients."""

from __future__ import annotations

import ast
from functools import partial

from gradpath.analysis.state.graph_builder import UNCERTAIN
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.stack import Frame
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import (
    Bound,
    Call,
    Class,
    Deferred,
    External,
    Function,
    GradMode,
    Native,
    Scope,
    Value,
    alternatives,
)
from gradpath.semantics.frameworks import Role, role_of
from gradpath.semantics.names import words
from gradpath_rules import guesses

_BINDINGS = {
    "staticmethod": "staticmethod",
    "classmethod": "classmethod",
    "property": "property",
    "cached_property": "cached_property",
    "lazy_property": "cached_property",
}
_HARMLESS = words("compile script export ignore unused wraps overload override abstractmethod")
_TORCH_MODES = frozenset({"no_grad", "enable_grad", "inference_mode", "set_grad_enabled"})
_CHANGES_MEANING = frozenset({"singledispatch", "fixture", "jit"})


def define(m: Machine, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    scope = m.stack.scope
    _capture(m, scope)
    if m.stack.frame.function is None:
        value: Value = Deferred(partial(_top_level_definition, m, node, scope))
        if m.budget.is_deep and scope.parent is None and any(map(_is_foreign, node.decorator_list)):
            value = _top_level_definition(m, node, scope)  # A decorator may put it in a registry.
    else:
        value = definition(m, node, scope)
        m.worklist.closures.append(value)
    m.heap.write(scope, node.name, value)
    return True


def _top_level_definition(
    m: Machine, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, scope: Scope
) -> Value:
    if scope.source is m.files.source:
        m.files.basis.names.add(node.name)
    return definition(m, node, scope)


def evaluate_lambda(m: Machine, node: ast.Lambda) -> Value:
    _capture(m, m.stack.scope)
    return _with_defaults(Function(node, m.stack.scope))


def _with_defaults(function: Function) -> Function:
    """`lambda x, layer=layer: ...` keeps the layer of its own round of a loop."""
    variables = function.scope.fields if function.scope.parent else {}
    for default in (*function.node.args.defaults, *function.node.args.kw_defaults) if variables else ():
        if isinstance(default, ast.Name) and default.id in variables:
            function.defaults[default] = variables[default.id]
    return function


def _capture(m: Machine, scope: Scope | None) -> None:
    while scope and not scope.is_captured:
        m.heap.edit(scope).is_captured, scope = True, scope.parent


def definition(m: Machine, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, scope: Scope) -> Value:
    if not isinstance(node, ast.ClassDef):
        return decorated(m, function_of(m, node, scope, None))
    cls = Class(node, scope)
    for site in filter(_is_foreign, node.decorator_list) if m.budget.is_deep else ():
        may_register = m.world or guesses.REGISTERING_DECORATOR.search(last_name(site))
        if may_register and isinstance(decorator := evaluate_in(m, scope, site), (Function, Bound)):
            m.call(decorator, Call(site, [cls], {}))
    return cls


def function_of(
    m: Machine, node: ast.FunctionDef | ast.AsyncFunctionDef, scope: Scope, owner: Class | None
) -> Function:
    function = _with_defaults(Function(node, scope, owner))
    for decorator in node.decorator_list:
        name = last_name(decorator)
        if name in _BINDINGS:
            function.binding = _BINDINGS[name]
        elif name == "contextmanager":
            function.is_context = True
        elif name in _CHANGES_MEANING:
            function.is_opaque = True
        elif guesses.GRAD_MODE_DECORATOR.search(name):
            function.grad_mode = _mode_of(m, decorator, scope)
        elif _is_foreign(decorator) and not guesses.COMMAND_DECORATOR.search(name):
            function.grad_mode = function.grad_mode or UNCERTAIN
    return function


def _is_foreign(decorator: ast.expr) -> bool:
    name = last_name(decorator)
    is_known = name in _BINDINGS or name in _HARMLESS or name in _CHANGES_MEANING or name in _TORCH_MODES
    return not is_known and name != "contextmanager" and role_of(f".{name}") is not Role.NEUTRAL_CONTEXT


def decorated(m: Machine, function: Function) -> Value:
    """Applies the decorators. The project's own are run only where something may be trained."""
    written = [each for each in getattr(function.node, "decorator_list", ()) if _is_foreign(each)]
    if not written or not m.budget.is_deep or function.binding != "method":
        return function
    m.stack.enter(Frame(function.scope))
    result: Value = function
    decorators = [m.evaluate(each) for each in written]
    if all(isinstance(each, (Function, Bound, Native)) for each in decorators):
        mode, function.grad_mode = function.grad_mode, None if function.grad_mode is UNCERTAIN else function.grad_mode
        for decorator, site in zip(reversed(decorators), reversed(written), strict=True):
            result = m.call(decorator, Call(site, [result], {}))
        if not isinstance(result, (Function, Native)):
            result, function.grad_mode = function, mode
    m.stack.leave()
    return result


def _mode_of(m: Machine, decorator: ast.expr, scope: Scope) -> Value:
    m.stack.enter(Frame(scope))
    value = m.evaluate(decorator)
    if type(value) is External:
        value = m.call(value, Call(decorator, [], {}))
    m.stack.leave()
    return value if all(type(option) is GradMode for option in alternatives(value)) else UNCERTAIN


def evaluate_in(m: Machine, scope: Scope, expression: ast.expr) -> Value:
    m.stack.enter(Frame(scope))
    value = m.evaluate(expression)
    m.stack.leave()
    return value

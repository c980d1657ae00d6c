"""The interpreter's dispatch: from each kind of syntax, and each kind of value, to the code that handles it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from gradpath.analysis.models import MODELS
from gradpath.analysis.python import containers
from gradpath.analysis.python.calls import definitions, functions
from gradpath.analysis.python.calls.escapes import unknown_call
from gradpath.analysis.python.classes import members
from gradpath.analysis.python.expressions import choices, displays, operators
from gradpath.analysis.python.names import imports, top_level, variables
from gradpath.analysis.python.statements import assignment, blocks, comprehensions, contexts, loops
from gradpath.analysis.python.stdlib import container_methods
from gradpath.analysis.python.wiring import lookups, settings
from gradpath.analysis.state.budget import Budget
from gradpath.analysis.state.files import Files
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.syntax import Syntax, TemplateStr, TryStar, TypeAlias
from gradpath.analysis.state.values import (
    Bound,
    Call,
    Class,
    Const,
    External,
    Function,
    GradMode,
    Imported,
    Instance,
    Mapping,
    Module,
    Native,
    OneOf,
    Optim,
    Scaler,
    Seq,
    Super,
    Symbol,
    Value,
)
from gradpath.analysis.torch.autograd import grad_mode
from gradpath.analysis.torch.modules import attributes as modules
from gradpath.analysis.torch.modules import construction
from gradpath.analysis.torch.optim import optimizers, scalers
from gradpath.analysis.torch.symbols import attributes as symbols
from gradpath.analysis.torch.symbols import calls, externals
from gradpath.semantics.names import canonical_path
from gradpath.source import Unparsed

_OPERANDS = {"__getitem__": 1, "__setitem__": 2}
_DEEPEST_NESTING = 100

EXPRESSIONS: dict[type, Callable[[Machine, Any], Value]] = {
    ast.Name: variables.read_variable,
    ast.Constant: lambda m, node: Const(node.value),
    ast.Attribute: lambda m, node: m.get(m.evaluate(node.value), node.attr, node),
    ast.Subscript: lambda m, node: containers.get_item(m, m.evaluate(node.value), m.evaluate(node.slice), node),
    ast.Slice: displays.slice_of,
    ast.Call: displays.evaluate_call,
    ast.BinOp: operators.evaluate_binary,
    ast.UnaryOp: operators.unary,
    ast.BoolOp: operators.boolean_operation,
    ast.Compare: operators.comparison,
    ast.IfExp: operators.conditional,
    ast.NamedExpr: assignment.evaluate_walrus,
    ast.Lambda: definitions.evaluate_lambda,
    ast.Dict: displays.dictionary,
    **dict.fromkeys((ast.Tuple, ast.List, ast.Set), displays.sequence),
    **dict.fromkeys((ast.JoinedStr, TemplateStr), displays.formatted),
    **dict.fromkeys((ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp), comprehensions.comprehension),
    **dict.fromkeys((ast.Yield, ast.YieldFrom), functions.evaluate_yield),
    **dict.fromkeys((ast.Await, ast.Starred), lambda m, node: m.evaluate(node.value)),
}
"""It has every kind but the fields of a formatted string, which are evaluated with that."""
STATEMENTS: dict[type, Callable[[Machine, Any], bool]] = {
    ast.Expr: blocks.execute_expression,
    ast.Assign: assignment.execute_assign,
    ast.AugAssign: assignment.execute_augmented,
    ast.AnnAssign: assignment.execute_annotated,
    ast.Delete: assignment.execute_delete,
    ast.If: blocks.execute_if,
    ast.Match: blocks.execute_match,
    ast.While: loops.execute_while,
    ast.Break: lambda m, node: loops.execute_break(m),
    ast.Continue: lambda m, node: loops.execute_continue(m),
    ast.Return: functions.execute_return,
    ast.Raise: lambda m, node: False,
    ast.Assert: blocks.execute_assert,
    Unparsed: blocks.execute_unparsed,
    **dict.fromkeys((ast.For, ast.AsyncFor), loops.execute_for),
    **dict.fromkeys((ast.With, ast.AsyncWith), contexts.execute_with),
    **dict.fromkeys((ast.Try, TryStar), blocks.execute_try),
    **dict.fromkeys((ast.Import, ast.ImportFrom), imports.execute_import),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef), definitions.define),
    **dict.fromkeys((ast.Global, ast.Nonlocal), assignment.declare),
    **dict.fromkeys((ast.Pass, TypeAlias), lambda m, node: True),
}
"""Each handler says whether control goes on to the next statement."""


class Interpreter(Machine):
    """Cases are tried in order, so the commonest come first. A `Module` is an `Instance`, and comes before that."""

    def __init__(self, files: Files, budget: Budget) -> None:
        super().__init__(files, budget, MODELS)
        self._nesting = 0

    def evaluate(self, node: ast.expr) -> Value:
        return EXPRESSIONS[type(node)](self, node)

    def execute(self, statements: Sequence[ast.stmt]) -> bool:
        is_foreign = self.stack.path is not self.files.source.path
        for statement in statements:
            self.budget.charge_statement(is_foreign)
            if not STATEMENTS[type(statement)](self, statement):
                return False
        return True

    def call(self, callee: Value, call: Call) -> Value:
        # Objects that call each other, with no function between them, can do so for ever.
        self._nesting += 1
        value = self._call(callee, call) if self._nesting < _DEEPEST_NESTING else unknown_call(self, callee, call)
        self._nesting -= 1
        return value

    def _call(self, callee: Value, call: Call) -> Value:
        match callee:
            case External():
                return externals.call_external(self, callee, call)
            case Symbol():
                return calls.call_symbol(self, callee, call)
            case Bound():
                return functions.call_function(self, callee.function, call.with_args(callee.receiver, *call.args))
            case Function():
                return functions.call_function(self, callee, call)
            case Module():
                return modules.method(self, callee, "__call__", call)
            case Class():
                return construction.construct(self, callee, call)
            case Native():
                return callee.run(call)
            case OneOf():
                return choices.call_each(self, callee, call)
            case Instance():
                return members.method(self, callee, "__call__", call)
            case GradMode():
                return grad_mode.call_mode(self, callee, call)
        return unknown_call(self, callee, call)

    def call_method(self, receiver: Value, name: str, call: Call) -> Value:
        if name in _OPERANDS and _OPERANDS[name] != len(call.args):
            return self.values.unknown(self.span(call.site), name, [receiver, *call.values])
        match receiver:
            case Symbol():
                return calls.method(self, receiver, name, call)
            case External():
                return self.call(External(canonical_path(f"{receiver.name}.{name}")), call)
            case Module():
                return modules.method(self, receiver, name, call)
            case Seq():
                return container_methods.sequence_method(self, receiver, name, call)
            case Instance():
                return members.method(self, receiver, name, call)
            case OneOf():
                return choices.method(self, receiver, name, call)
            case Mapping():
                return container_methods.mapping_method(self, receiver, name, call)
            case Const():
                return container_methods.constant_method(self, receiver, name, call)
            case Class():
                return construction.class_method(self, receiver, name, call)
            case Imported() if name == "__getattribute__":
                return self.call(External("builtins.getattr"), call.with_args(receiver, *call.args))
            case Optim():
                return optimizers.optimizer_method(self, receiver, name, call)
            case Scaler():
                return scalers.scaler_method(self, receiver, name, call)
        return self.call(self.get(receiver, name, call.site), call)

    def get(self, owner: Value, name: str, site: Syntax) -> Value:
        match owner:
            case Symbol():
                value = symbols.attribute(self, owner, name, site)
            case Module():
                value = modules.attribute(self, owner, name, site)
            case External():
                return External(canonical_path(f"{owner.name}.{name}"))
            case Instance():
                value = members.attribute(self, owner, name, site)
            case OneOf():
                value = choices.attribute(self, owner, name, site)
            case Imported() if name == "__dict__" and self.world:
                return lookups.namespace(self, owner)
            case Function() if name == "__name__":
                return Const(owner.name)
            case Imported():
                value = top_level.module_attribute(self, owner, name)
            case Super():
                value = construction.super_attribute(self, owner, name, site)
            case Class():
                value = construction.class_attribute(self, owner, name, site)
            case Seq():
                value = container_methods.sequence_attribute(self, owner, name, site)
            case Mapping():
                value = container_methods.mapping_attribute(self, owner, name, site)
            case Optim():
                value = optimizers.optimizer_attribute(self, owner, name, site)
            case _:
                return self.values.unknown(self.span(site), name)
        return self.values.present(value) if type(value) is OneOf else value

    def set(self, owner: Value, name: str, value: Value, site: Syntax) -> None:
        match owner:
            case Instance() if type(value) is not Module and (setter := members.setter_of(self, owner, name)):
                self.call(setter, Call(site, [owner, value], {}, is_discarded=True))
            case Module():
                modules.set_attribute(self, owner, name, value, site)
            case Mapping() if owner.is_settings and type(value) is Const and self.stack.frame.function is None:
                self.heap.write(owner, name, settings.assigned(self, name, value, site))
            case Instance() | Class() | Mapping():
                if type(value) is Module and type(owner) is Instance:
                    modules.note_kept_by(self, owner, value)
                self.heap.write(owner, name, value, self.span(site))
            case Symbol():
                symbols.set_attribute(self, owner, name, value, site)
            case OneOf():
                choices.set_attribute(self, owner, name, value, site)
            case Imported() if self.world:
                top_level.set_module_attribute(self, owner, name, value)

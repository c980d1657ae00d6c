"""The interpreter's dispatch: from each kind of syntax, and each kind of value, to the code that handles it."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NoReturn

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
from gradpath.analysis.state.syntax import Expression, Statement, Syntax, TemplateStr, TryStar, TypeAlias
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


class Interpreter(Machine):
    """Cases are tried in order, so the commonest come first. A `Module` is an `Instance`, and comes before that."""

    def __init__(self, files: Files, budget: Budget) -> None:
        super().__init__(files, budget, MODELS)
        self._nesting = 0

    def evaluate(self, expression: ast.expr) -> Value:
        node: Expression = expression  # type: ignore[assignment]  # A test shows that the union is complete.
        match node:
            case ast.Name():
                return variables.read_variable(self, node)
            case ast.Attribute():
                return self.get(self.evaluate(node.value), node.attr, node)
            case ast.Call():
                return displays.evaluate_call(self, node)
            case ast.Constant():
                return Const(node.value)
            case ast.BinOp():
                return operators.evaluate_binary(self, node)
            case ast.Subscript():
                return containers.get_item(self, self.evaluate(node.value), self.evaluate(node.slice), node)
            case ast.Compare():
                return operators.comparison(self, node)
            case ast.Tuple() | ast.List() | ast.Set():
                return displays.sequence(self, node)
            case ast.UnaryOp():
                return operators.unary(self, node)
            case ast.Slice():
                return displays.slice_of(self, node)
            case ast.IfExp():
                return operators.conditional(self, node)
            case ast.JoinedStr() | TemplateStr():
                return displays.formatted(self, node)
            case ast.Dict():
                return displays.dictionary(self, node)
            case ast.BoolOp():
                return operators.boolean_operation(self, node)
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp() | ast.SetComp():
                return comprehensions.comprehension(self, node)
            case ast.Lambda():
                return definitions.evaluate_lambda(self, node)
            case ast.NamedExpr():
                return assignment.evaluate_walrus(self, node)
            case ast.Yield() | ast.YieldFrom():
                return functions.evaluate_yield(self, node)
            case ast.Await() | ast.Starred():
                return self.evaluate(node.value)
            case _:
                raise _unknown_syntax(node)

    def execute(self, statements: Sequence[ast.stmt]) -> bool:
        is_foreign = self.stack.path is not self.files.source.path
        for statement in statements:
            self.budget.charge_statement(is_foreign)
            if not self._execute(statement):  # type: ignore[arg-type]  # A test shows that the union is complete.
                return False
        return True

    def _execute(self, node: Statement | Unparsed) -> bool:
        match node:
            case ast.Assign():
                return assignment.execute_assign(self, node)
            case ast.If():
                return blocks.execute_if(self, node)
            case ast.Expr():
                return blocks.execute_expression(self, node)
            case ast.Return():
                return functions.execute_return(self, node)
            case ast.ImportFrom() | ast.Import():
                return imports.execute_import(self, node)
            case ast.Raise():
                return False
            case ast.FunctionDef() | ast.ClassDef() | ast.AsyncFunctionDef():
                return definitions.define(self, node)
            case ast.For() | ast.AsyncFor():
                return loops.execute_for(self, node)
            case ast.AugAssign():
                return assignment.execute_augmented(self, node)
            case ast.AnnAssign():
                return assignment.execute_annotated(self, node)
            case ast.Assert():
                return blocks.execute_assert(self, node)
            case ast.With() | ast.AsyncWith():
                return contexts.execute_with(self, node)
            case ast.Try() | TryStar():
                return blocks.execute_try(self, node)
            case ast.While():
                return loops.execute_while(self, node)
            case ast.Break():
                return loops.execute_break(self)
            case ast.Continue():
                return loops.execute_continue(self)
            case ast.Delete():
                return assignment.execute_delete(self, node)
            case ast.Global() | ast.Nonlocal():
                return assignment.declare(self, node)
            case ast.Match():
                return blocks.execute_match(self, node)
            case Unparsed():
                return blocks.execute_unparsed(self, node)
            case ast.Pass() | TypeAlias():
                return True
            case _:
                raise _unknown_syntax(node)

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


def _unknown_syntax(node: NoReturn) -> Exception:
    """mypy rejects a call of this unless the `match` is exhaustive."""
    return NotImplementedError(f"syntax of the kind {type(node).__name__}")

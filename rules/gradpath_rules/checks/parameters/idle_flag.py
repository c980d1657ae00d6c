import ast
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import PurePath
from typing import NamedTuple

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.flow.events import Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import BareExpression, FlagAssignment
from gradpath_rules.flow.moment import compatible
from gradpath_rules.flow.nodes import Fact, Node
from gradpath_rules.queries.modes import is_evaluating
from gradpath_rules.queries.walks import models_of
from gradpath_rules.rewrites import RenameAttribute, Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


class FlagFault(Enum):
    MISSPELT = auto()
    METHOD_ASSIGNED = auto()
    ON_MODULE = auto()
    ON_TEMPORARY = auto()
    COMPARED = auto()


class _Attempt(NamedTuple):
    span: Span
    fault: FlagFault
    on_module: bool
    is_needless: bool = False


_REASONS = {
    FlagFault.MISSPELT: "the flag is spelt `requires_grad`",
    FlagFault.METHOD_ASSIGNED: "`requires_grad_` is a method, and must be called",
    FlagFault.ON_MODULE: "a module has no such flag, only its parameters do",
    FlagFault.COMPARED: "`==` compares, and `=` assigns",
    FlagFault.ON_TEMPORARY: "the flag is set on a copy, not on the tensor itself",
}


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for attempt in _attempts(graph, code):
        verb = "" if attempt.fault is FlagFault.COMPARED else "Setting "
        message = f"{verb}`{code.quote(attempt.span)}` has no effect: {_REASONS[attempt.fault]}"
        severity = Severity.HINT if attempt.is_needless else Severity.WARNING
        yield Finding(attempt.span, message, severity, fixes=_fixes(attempt, code))


def _attempts(graph: FlowGraph, code: Code) -> Iterator[_Attempt]:
    for bare in graph.all(BareExpression):
        if bare.is_comparison and bare.name == "requires_grad":
            yield _Attempt(bare.span, FlagFault.COMPARED, False)
    for assignment in graph.all(FlagAssignment):
        misplaced = FlagFault.ON_MODULE if assignment.on_module else FlagFault.ON_TEMPORARY
        faults = {"requires_grad": misplaced, "requires_grad_": FlagFault.METHOD_ASSIGNED}
        fault = faults.get(assignment.attribute, FlagFault.MISSPELT)
        yield _Attempt(assignment.span, fault, assignment.on_module, _is_needless(graph, assignment, code))


def _is_needless(graph: FlowGraph, assignment: FlagAssignment, code: Code) -> bool:
    """Returns whether the same things would be trained if the assignment worked."""
    owner = assignment.owner
    if assignment.is_already_so:
        return True
    if graph.is_constructor and code.text(assignment.span) == "self.requires_grad" and assignment.on_module:
        return True  # Nothing in sight builds the class, let alone trains it.
    if assignment.on_module and assignment.wanted is False and _is_in_loss(assignment.span, code):
        return True
    if owner is None or assignment.wanted is None:
        return False
    if isinstance(owner, Node) and not assignment.on_module:
        is_left_out = (
            graph.is_program
            and graph.has(Step)
            and all(each.known and owner not in each.parameters for each in graph.optimizers)
        )
        return owner.requires_grad is (Fact.MUST if assignment.wanted else Fact.NO) or (
            is_left_out and not assignment.wanted
        )
    # The graph does not always say what holds a module whose code is not followed.
    is_variable = isinstance(getattr(code.expression(assignment.span), "value", None), ast.Name)
    is_part = graph.is_constructor or not is_variable or (not isinstance(owner, Node) and owner.parent is not None)
    if assignment.wanted or is_part or not is_evaluating(graph, [owner], assignment):
        return False
    optimizers = (each for each in graph.optimizers if compatible(each.guard, assignment.moment.guard))
    return all(each.known and owner not in (*each.parameters, *models_of(each.parameters)) for each in optimizers)


def _is_in_loss(span: Span, code: Code) -> bool:
    classes = [each.name for each in code.ancestry(span) if isinstance(each, ast.ClassDef)]
    return bool(classes) and any(map(guesses.LOSS_CODE.search, (*classes, *PurePath(span.path).parts[-2:])))


def _fixes(attempt: _Attempt, code: Code) -> tuple[Fix, ...]:
    path, target, statement = attempt.span.path, code.expression(attempt.span), code.statement(attempt.span)
    if isinstance(target, ast.Constant) and attempt.fault is FlagFault.MISSPELT and not attempt.on_module:
        spelt = code.text(attempt.span).replace(str(target.value), "requires_grad")
        return (Fix("Write `requires_grad`", Safety.UNSAFE, (Replace(attempt.span, spelt),)),)
    if isinstance(target, ast.Compare):
        flag, value = (code.text(Span.of(path, part)) for part in (target.left, target.comparators[0]))
        return (Fix("Assign with `=`", Safety.UNSAFE, (Replace(attempt.span, f"{flag} = {value}"),)),)
    if not (isinstance(target, ast.Attribute) and isinstance(statement, ast.Assign) and len(statement.targets) == 1):
        return ()
    if attempt.fault is FlagFault.ON_TEMPORARY:
        if not (isinstance(target.value, ast.Attribute) and target.value.attr == "data"):
            return ()
        owner = code.text(Span.of(path, target.value.value))
        return (Fix("Remove `.data`", Safety.UNSAFE, (Replace(Span.of(path, target.value), owner),)),)
    if attempt.fault is FlagFault.MISSPELT and not attempt.on_module:
        return (Fix("Write `requires_grad`", Safety.UNSAFE, (RenameAttribute(attempt.span, "requires_grad"),)),)
    call = f"{code.text(Span.of(path, target.value))}.requires_grad_({code.text(Span.of(path, statement.value))})"
    return (Fix("Call `requires_grad_()`", Safety.UNSAFE, (Replace(Span.of(path, statement), call),)),)


RULE = Rule(
    code="GP308",
    name="idle-flag",
    summary="An assignment that is meant to freeze or unfreeze changes nothing.",
    explanation="""
    Python sets any attribute without complaint:

    | Written | What happens |
    |---|---|
    | `p.require_grad = False` | A new attribute, which nothing reads |
    | `p.requires_grad_ = True` | The method is replaced |
    | `p.requires_grad == False` | A comparison, whose answer is thrown away |
    | `module.requires_grad = False` | A plain attribute, unless the class reads it itself |
    | `p.data.requires_grad = False` | The flag of a temporary, as with the tensors of `state_dict()` |

    It is a hint if no flag would change, or if it would freeze a whole model that is in evaluation
    mode and that no optimizer holds, or the network of a perceptual loss. A class that marks
    itself so gets a warning only where its own file builds it.
    """,
    example=Example(
        """
  import torch

  backbone = torch.nn.Linear(2, 2)
- backbone.requires_grad = False
+ backbone.requires_grad_(False)
  assert not backbone.weight.requires_grad, "not frozen"
""",
        "AssertionError: not frozen",
    ),
    check=check,
)

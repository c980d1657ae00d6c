from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Related
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Node, Origin
from gradpath_rules.liveness import assigned_name
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import (
    accumulations,
)
from gradpath_rules.queries.structure import (
    backpropagated,
)
from gradpath_rules.queries.walks import ancestors
from gradpath_rules.queries.witnesses.terms import terms_of
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for backward in accumulations(graph) if graph.is_program else ():
        _, parts = terms_of(graph.ask(Reach), backward.root)
        constants = [part for part in parts if not part.requires_grad]
        constants += [edge.source for part in constants if part.arithmetic is Arithmetic.PRODUCT for edge in part.edges]
        for node in (each for each in constants if each.name and guesses.PENALTY.search(each.name)):
            is_reduced = node.arithmetic is Arithmetic.REDUCTION or "loss" in (node.operator or "")
            behind = ancestors([node])
            is_evident = all(each.origin is Origin.COMPUTED and not each.cut for each in behind)
            is_placeholder = all(node.span.contains(each.span) for each in behind)  # As `torch.zeros(1).mean()` is.
            if is_reduced and is_evident and not is_placeholder and backward.root.requires_grad:
                sites = (*node.moment.calls, node.span)
                place = next(
                    (each for each in reversed(sites) if assigned_name(code.statement(each)) == node.name), node.span
                )
                yield _finding(place, node.name or "", backward.root.span)


def _finding(place: Span, name: str, added_at: Span) -> Finding:
    message = f"The loss term `{name}` trains nothing: it is computed from the data alone"
    related = (Related(added_at, "It is added to the loss here"),)
    return Finding(place, message, related=related, repair="Compute it from the model's output")


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    suspects = {
        each.name: each
        for each in graph.measured.constants
        if guesses.PENALTY.search(each.name)
        and (each.operator in ("mean", "sum", "norm") or "loss" in (each.operator or ""))
    }
    if not suspects or not graph.measured.inputs_are_real:
        return
    sums = (node for node in graph.ask(backpropagated) if node.arithmetic is Arithmetic.SUM)
    by_place: dict[Span, list[bool]] = {}
    for node in (node for node in sums if graph.measured.shapes.get(node) == ()):
        by_place.setdefault(node.span, []).append(any(_is_data(edge.source) for edge in node.edges))
    for span in (span for span, has_constant in by_place.items() if all(has_constant)):
        match code.expression(span) or code.statement(span):
            case ast.BinOp(left=left, right=right):
                operands = [right] if isinstance(left, ast.BinOp) and isinstance(left.op, ast.Add) else [left, right]
            case ast.AugAssign(value=value):
                operands = [value]
            case _:
                continue
        names = {ast.unparse(each) for operand in operands for each in ast.walk(operand) if isinstance(each, ast.expr)}
        for name, place, _ in (suspects[name] for name in names.intersection(suspects)):
            if place.path == span.path and not any(node.name == name for node in graph.nodes):
                yield _finding(place, name, span)


def _is_data(node: Node) -> bool:
    return not (node.edges or node.requires_grad)


RULE = Rule(
    code="GP705",
    name="constant-term",
    summary="A term of the loss is computed from the data alone.",
    explanation="""
    It raises the loss and trains nothing. Usually the input was passed where the model's output was meant. The rule
    speaks when a variable that is named as a loss holds a reduction of tensors that owe nothing to any parameter, and
    is added to what is backpropagated.
    """,
    example=Example(
        """
  import torch

  w, noisy = torch.ones(3, requires_grad=True), torch.tensor([0.0, 4.0, 1.0])
  cleaned = w * noisy
- smooth_loss = noisy.diff().abs().mean()
+ smooth_loss = cleaned.diff().abs().mean()
  ((cleaned - noisy).square().mean() + smooth_loss).backward()
  assert w.grad.any(), "trains nothing"
""",
        "AssertionError: trains nothing",
    ),
    check=check,
    check_run=check_run,
)

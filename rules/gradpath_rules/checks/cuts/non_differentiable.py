import ast
from collections.abc import Iterator
from dataclasses import replace

from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.explaining import finding
from gradpath_rules.fixes.spelling import operand_text, spell
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Node
from gradpath_rules.queries.causes import Cause, causes_by
from gradpath_rules.queries.structure import consumers, descendants
from gradpath_rules.queries.witnesses.evidence import Harm
from gradpath_rules.rewrites import Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
_CASTS = frozenset({"to", "type", "long", "int", "bool", "byte", "short"})
_ROUNDINGS = frozenset({"round", "floor", "ceil", "trunc", "sign", "sgn"})


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.NON_DIFFERENTIABLE):
        if _is_reinforced(cause.cut, graph):
            continue
        if cause.witness.harm is Harm.DEAD_TERM and _picks_a_piece(cause.cut, graph):
            continue
        operation = cause.cut.operation.strip("_")
        effect = "has zero gradient everywhere" if cause.cut.requires_grad else "has no gradient"
        found = finding(cause, f"{_described(operation)} {effect}", _relaxations(cause, operation, code))
        yield replace(found, severity=Severity.HINT) if _only_wraps_data(cause) else found


def _is_reinforced(sample: Node, graph: FlowGraph) -> bool:
    """In the first versions of torch, a sample had a gradient, which this method set."""
    return any(node.operation == "reinforce" for node in descendants(graph, [sample]))


def _picks_a_piece(test: Node, graph: FlowGraph) -> bool:
    """Beside a piecewise function of the same value, the term is its slope, which rightly has no gradient."""
    users = graph.ask(consumers).get(test.edges[0].source, ()) if test.edges else ()
    return any(
        each.operator == "where" and each.requires_grad and each.moment.calls == test.moment.calls for each in users
    )


def _only_wraps_data(cause: Cause) -> bool:
    """Returns whether it is `LongTensor(batch)` or the like, behind which nothing is known to learn."""
    sources = (edge.source for edge in cause.cut.edges)
    is_data = not cause.victims and not any(source.is_tensor for source in sources)
    return is_data and cause.cut.operation.endswith("Tensor")


def _described(operation: str) -> str:
    if operation in _COMPARISONS:
        return "a comparison"
    return "an integer cast" if operation in _CASTS else f"`{operation}`"


def _relaxations(cause: Cause, operation: str, code: Code) -> list[Fix]:
    step, whole = code.expression(cause.cut.span), cause.outermost.span
    if step is None or not (operands := _operands(step, whole.path, code)):
        return []
    x, hard = operands[0], f"({code.text(cause.cut.span)})"
    if operation == "normal" and len(operands) == 2:
        noise, imports = spell(code, whole.path, "torch.randn_like")
        text = f"({x} + {operands[1]} * {noise}({x} + {operands[1]}))"
        return [Fix("Draw the noise separately", Safety.UNSAFE, (Replace(cause.cut.span, text), *imports))]
    if operation in _ROUNDINGS or operation in _CASTS:
        return [_straight_through(whole, hard, x)]
    if operation in ("eq", "argmax", "argmin"):
        soft = f"{x}.softmax(-1)" if operation != "argmin" else f"(-{x}).softmax(-1)"
        softmax = Fix("Use softmax, a differentiable choice", Safety.MANUAL, (Replace(whole, soft),))
        return [softmax, _straight_through(whole, f"{hard}.to({x}.dtype)", soft)] if operation == "eq" else [softmax]
    if operation in _COMPARISONS - {"ne"} and len(operands) == 2:
        larger, smaller = operands if operation in ("gt", "ge") else operands[::-1]
        soft = f"({larger} - {smaller}).sigmoid()"
        sigmoid = Fix("Use sigmoid, a differentiable threshold", Safety.MANUAL, (Replace(whole, soft),))
        return [sigmoid, _straight_through(whole, f"{hard}.float()", soft)]
    return []


def _straight_through(span: Span, hard: str, soft: str) -> Fix:
    text = f"({hard}.detach() + {soft} - {soft}.detach())"
    return Fix("Use a straight-through estimator", Safety.MANUAL, (Replace(span, text),))


def _operands(step: ast.expr, path: str, code: Code) -> list[str]:
    nodes: list[ast.expr] = []
    if isinstance(step, ast.Compare):
        nodes = [step.left, *step.comparators]
    elif isinstance(step, ast.Call):
        receiver = getattr(step.func, "value", None)
        is_method = receiver is not None and getattr(receiver, "id", "") not in ("torch", "th", "F")
        nodes = [receiver, *step.args] if receiver and is_method else step.args
    return [operand_text(code, path, node) for node in nodes]


RULE = Rule(
    code="GP205",
    name="non-differentiable",
    summary="The only path from a trainable to the loss goes through a step that has no gradient.",
    explanation="""
    `argmax`, comparisons, integer casts and discrete samples give no gradient; `round`, `sign` and `floor` give zeros.
    Masks, indices and metrics are fine as long as the trainable reaches the loss some other way. So is a label
    or a mask that `forward` returns as its prediction. `LongTensor(batch)`, with no trainable in sight behind it, gets
    a hint.

    There is no single repair, so the fixes are manual. Softmax or sigmoid changes the values to smooth ones; it is
    written for the last dimension. A straight-through estimator keeps the hard values and borrows the smooth gradient.
    For `torch.normal(mean, std)`, whose gradient is zero, the fix is `mean + std * noise`.
    """,
    example=Example(
        """
  import torch

  scores = torch.tensor([0.5, 2.0, 1.0], requires_grad=True)
- winner = (scores == scores.max()).float()
+ winner = scores.softmax(-1)
  (winner * torch.tensor([1.0, 2.0, 5.0])).sum().backward()
  assert scores.grad.any()
""",
        "RuntimeError: element 0 of tensors does not require grad",
    ),
    check=check,
)

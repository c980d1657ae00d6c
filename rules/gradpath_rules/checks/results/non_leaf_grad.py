import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.leaves import make_leaf
from gradpath_rules.fixes.placement import statement_span
from gradpath_rules.flow.events import GradRead
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node, Origin
from gradpath_rules.queries.devices import is_already_there
from gradpath_rules.queries.intent import are_loose
from gradpath_rules.queries.protocol.empty_grads import last_backward_through, non_leaf_reads
from gradpath_rules.queries.walks import see_through
from gradpath_rules.rewrites import InsertStatement
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for read in non_leaf_reads(graph):
        access = code.expression(read.span)
        # With `keep_vars=True`, a state dict holds the parameters themselves.
        source = see_through(read.tensor, lambda node: node.operation in ("item", "getitem", "values", "items"))
        if not isinstance(access, ast.Attribute) or source.operation == "state_dict":
            continue
        tensor, name = read.tensor, code.text(Span.of(read.span.path, access.value))
        retain = _retain_before_backward(graph, read, name, code) or _retain_at_once(tensor, code)
        moved = tensor.edges[0].source if tensor.edges else None
        is_unmoved = moved is not None and moved.origin is Origin.LEAF and is_already_there(moved, tensor.span, code)
        yield Finding(
            read.span,
            f"`{name}.grad` is None: `{name}` is computed from other tensors, and only leaves keep their gradient",
            Severity.HINT if is_unmoved or _is_only_shown(access, read, code) else Severity.WARNING,
            related=(Related(tensor.span, f"`{name}` is computed here"),),
            fixes=[make_leaf(tensor, code), retain],
            calls=read.moment.calls,
            is_about_loose_tensors=are_loose(graph, [tensor]),
        )


def _is_only_shown(access: ast.Attribute, read: GradRead, code: Code) -> bool:
    """A cell that ends in `x.grad` shows its reader the None, and nothing is computed from it."""
    statement = code.statement(read.span)
    return isinstance(statement, ast.Expr) and access in (statement.value, *getattr(statement.value, "elts", ()))


def _retain_before_backward(graph: FlowGraph, read: GradRead, name: str, code: Code) -> Fix | None:
    tensor, backward = read.tensor, last_backward_through(graph, read)
    if backward is None or backward.moment.calls != read.moment.calls:
        return None
    place = statement_span(code, backward.span)
    if any(map(place.contains, (tensor.span, *tensor.moment.calls))):
        return None  # The tensor does not exist yet.
    retain = InsertStatement(place, f"{name}.retain_grad()", after=False)
    return Fix(f"Call `{name}.retain_grad()` before backward", Safety.UNSAFE, (retain,))


def _retain_at_once(tensor: Node, code: Code) -> Fix | None:
    """Retains the gradient where the tensor is assigned. That code may run without gradients, which raises."""
    for place in (tensor.span, *reversed(tensor.moment.calls)):
        statement = code.statement(place)
        if isinstance(statement, ast.Assign) and (name := ast.unparse(statement.targets[0])) == tensor.name:
            text = f"if {name}.requires_grad:\n\t{name}.retain_grad()"
            retain = InsertStatement(Span.of(place.path, statement), text, after=True)
            return Fix(f"Call `{name}.retain_grad()` where it is computed", Safety.UNSAFE, (retain,))
    return None


RULE = Rule(
    code="GP105",
    name="non-leaf-grad",
    summary="`.grad` is read on a tensor that is not a leaf.",
    explanation="""
    Backward passes gradient through a computed tensor and does not store it there. A conversion is a computation too:
    `torch.zeros(3, requires_grad=True).to(device)` is not a leaf once it copies.

    The fix calls `retain_grad()` before backward. Where the tensor was evidently meant to be a leaf, the first fix
    makes it one instead. A read that is checked against None is left alone.
    """,
    example=Example(
        """
  import torch

  layer = torch.nn.Linear(3, 2)
  hidden = layer(torch.ones(3))
+ hidden.retain_grad()
  hidden.pow(2).sum().backward()
  print(hidden.grad.norm())
""",
        "AttributeError: 'NoneType' object",
    ),
    check=check,
)

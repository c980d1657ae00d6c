import ast
from collections.abc import Iterator

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Safety, Severity
from gradpath_rules.fixes.leaves import make_leaf, original_leaf
from gradpath_rules.fixes.spelling import spell
from gradpath_rules.flow.events import Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import ModuleAttribute
from gradpath_rules.flow.nodes import Fact, Node, Origin
from gradpath_rules.liveness import is_differentiated_by_hand
from gradpath_rules.rewrites import Reshape
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, receiver_of, targets_of

_BY_HAND = frozenset({"data", "detach", "requires_grad", "grad"})


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for event in graph.all(ModuleAttribute):
        if event.tensor is None:
            continue
        is_weight = event.is_drawn and not event.tensor.requires_grad and _is_left_random(event, code)
        if not (is_weight or _is_meant_as_parameter(event.tensor)) or not event.owner_is_module():
            continue
        is_leaf = not is_weight and event.tensor.origin is Origin.LEAF
        is_moved = not is_weight and _is_moved_leaf(event.tensor)
        if (is_leaf or is_moved) and (
            is_differentiated_by_hand(code, event.span, event.name) or _is_state(event, code)
        ):
            continue
        leaf = original_leaf(event.tensor)
        if is_weight:
            reason, fix = "`nn.init` fills it as a weight, but it is not an `nn.Parameter`", _wrap(event, code)
        elif leaf and leaf.operation == "Parameter":
            reason, fix = "an operation on a Parameter gives a plain tensor", make_leaf(event.tensor, code)
        else:
            reason, fix = "it requires grad, but is not an `nn.Parameter`", _wrap(event, code)
        # A caller may give a leaf to an optimizer, so only one that is in sight shows that none does.
        may_be_optimised = is_leaf and not graph.has(Step) and not _is_plain_weight(event, code)
        is_adapted = is_moved and _is_state(event, code, in_any_method=True)
        severity = Severity.HINT if may_be_optimised or is_adapted or _is_unread(event, code) else Severity.WARNING
        yield Finding(event.span, f"`self.{event.name}` is never trained: {reason}", severity, fixes=[fix])


def _is_meant_as_parameter(node: Node) -> bool:
    if node.requires_grad is not Fact.MUST:
        return False
    if node.origin is Origin.LEAF:
        return not node.edges
    # `nn.Parameter(...).to(device)` and `nn.Parameter(...) * 0.1` leave a tensor made from a leaf that nothing holds.
    leaves = [edge.source for edge in node.edges if edge.source.requires_grad]
    return not node.leaf and len(leaves) == 1 and leaves[0].origin is Origin.LEAF and node.span.contains(leaves[0].span)


def _is_moved_leaf(node: Node) -> bool:
    """Autograd can still differentiate for it, as meta-learning does. A moved Parameter was meant to be registered."""
    return node.operation in ("to", "cuda") and all(edge.source.operation != "Parameter" for edge in node.edges)


def _class_of(event: ModuleAttribute, code: Code) -> ast.ClassDef | None:
    return next((each for each in code.ancestry(event.span) if isinstance(each, ast.ClassDef)), None)


def _is_state(event: ModuleAttribute, code: Code, in_any_method: bool = False) -> bool:
    """Returns whether `forward` replaces the tensor, as it does a recurrent state and never a weight."""
    owner = _class_of(event, code)
    named = {getattr(each, "name", None): each for each in (owner.body if owner else ())}
    methods = (each for name, each in named.items() if name == "forward" or (in_any_method and name != "__init__"))
    nodes = [node for method in methods for node in ast.walk(method)]
    # `self.weight = self.weight.clamp(-1, 1)` only adjusts it.
    adjusted = {target for node in nodes for target in targets_of(node) if _is_method_of(node, target)}
    places = (node for node in nodes if isinstance(node, ast.Attribute) and node not in adjusted)
    stores = (each for each in places if each.attr == event.name and isinstance(each.ctx, ast.Store))
    return any(each.lineno != event.span.line for each in stores)


def _is_method_of(assignment: ast.AST, target: ast.expr) -> bool:
    receiver = receiver_of(getattr(assignment, "value", None))
    return receiver is not None and ast.unparse(receiver) == ast.unparse(target)


def _is_unread(event: ModuleAttribute, code: Code) -> bool:
    """Returns whether the class has a `forward`, and nothing in its file reads the attribute."""
    owner = _class_of(event, code)
    has_forward = any(getattr(each, "name", None) == "forward" for each in (owner.body if owner else ()))
    nodes = (each for each in ast.walk(code.tree(event.span.path)) if isinstance(each, ast.Attribute))
    return has_forward and not any(each.attr == event.name and isinstance(each.ctx, ast.Load) for each in nodes)


def _is_plain_weight(event: ModuleAttribute, code: Code) -> bool:
    """Returns whether it starts at random and only `forward` reads it, so that the class offers it to no caller."""
    owner = _class_of(event, code)
    readers = {
        getattr(method, "name", None)
        for method in (owner.body if owner else ())
        for node in ast.walk(method)
        if isinstance(node, ast.Attribute) and node.attr == event.name and isinstance(node.ctx, ast.Load)
    }
    return readers == {"forward"} and "rand" in code.text(event.span)


def _is_left_random(event: ModuleAttribute, code: Code) -> bool:
    """Returns whether the class computes with the tensor, and shows no sign of fixing or updating it on purpose."""
    owner = _class_of(event, code)
    if owner is None or "requires_grad" in code.text(event.span):
        return False
    if guesses.AT_REST.search(f"{owner.name}.{event.name}"):
        return False
    parents = {child: node for node in ast.walk(owner) for child in ast.iter_child_nodes(node)}
    mentions = [node for node in parents if isinstance(node, ast.Attribute) and node.attr == event.name]
    others = [node for node in mentions if not event.span.contains(Span.of(event.span.path, node))]
    if any(_manages(node, parents[node]) for node in others):
        return False
    methods = (each for each in owner.body if isinstance(each, ast.FunctionDef))
    working = [each for each in methods if not guesses.SETS_UP.search(each.name)]
    return any(node in others for each in working if not _holds(each, event.span) for node in ast.walk(each))


def _manages(mention: ast.Attribute, parent: ast.AST) -> bool:
    """Returns whether the code replaces the tensor, writes to it, or treats it as a constant."""
    if isinstance(mention.ctx, ast.Store) or isinstance(getattr(parent, "ctx", None), ast.Store):
        return True
    return isinstance(parent, ast.Attribute) and (parent.attr in _BY_HAND or parent.attr.endswith("_"))


def _holds(function: ast.FunctionDef, span: Span) -> bool:
    return Span.of(span.path, function).contains(span)


def _wrap(event: ModuleAttribute, code: Code) -> Fix | None:
    statement, path = code.statement(event.span), event.span.path
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)) or statement.value is None:
        return None
    value = kept = statement.value
    if isinstance(value, ast.Call) and ast.unparse(value.func).endswith("Variable") and value.args:
        kept = value.args[0]
    name, imports = spell(code, path, "torch.nn.Parameter")
    wrap = Reshape(Span.of(path, value), name + "({0})", (Span.of(path, kept),))
    return Fix(f"Make it an `{name}`", Safety.UNSAFE, (wrap, *imports))


RULE = Rule(
    code="GP302",
    name="bare-tensor",
    summary="A module's trainable attribute is not a Parameter.",
    explanation="""
    A tensor that merely requires grad is left out of `parameters()`. So is the result of `nn.Parameter(...).to(device)`
    or `nn.Parameter(...) * 0.1`, since any operation on a Parameter gives a plain tensor. A tensor that is given to an
    optimizer by hand is left alone, as is one whose gradient the class takes itself, or that `forward` replaces.
    Until a training loop is in sight it gets a hint, unless it starts at random and only `forward` reads it. So does
    one that is moved to a device and that another method replaces, as meta-learning does a context, and one that
    nothing reads.

    The rule is silent on `nn.Parameter(data).to(device)` when `data` may already be on that device, as when it was
    made with `device=`, was moved before, or comes from a caller. The move then returns the Parameter itself.

    A plain tensor that `nn.init` fills at random counts too, unless it is a buffer, is made with `requires_grad=False`,
    or is updated by the class itself.

    The fix wraps the finished value in `nn.Parameter`.
    """,
    example=Example(
        """
  import torch
  from torch import nn

  class Gain(nn.Module):
      def __init__(self):
          super().__init__()
-         self.gain = nn.Parameter(torch.ones(2)) * 0.1
+         self.gain = nn.Parameter(torch.ones(2) * 0.1)

  assert list(Gain().parameters()), "nothing to train"
""",
        "AssertionError: nothing to train",
    ),
    check=check,
)

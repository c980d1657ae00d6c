import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.explaining import finding
from gradpath_rules.flow.events import Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import Start
from gradpath_rules.flow.nodes import Cut, Node
from gradpath_rules.queries.causes import Cause, causes_by
from gradpath_rules.queries.naming import subject
from gradpath_rules.queries.structure import backpropagated, consumers, is_beneath_training, trained, victims_of
from gradpath_rules.queries.walks import models_of
from gradpath_rules.rewrites import InsertStatement
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.FROZEN):
        came_round = cause.witness.sink.moment.next_round_of(cause.cut.moment)
        if came_round:
            yield finding(cause, "it is still frozen when the loop comes round", [_thaw(cause, came_round.loop, code)])
        else:
            yield finding(cause, "it is frozen here")


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    yield from check(graph, code)
    blamed = {victim for cause in causes_by(graph, Cut.FROZEN) for victim in cause.victims}
    for freeze, leaves in _frozen_heads(graph, blamed).items():
        victims = victims_of(graph, leaves)
        yield Finding(
            freeze,
            f"{subject(victims, 'keeps')} random weights: it is frozen here, after all that is trained",
            related=(Related(leaves[0].span, "It is built here"),),
            victims=victims,
            repair="Unfreeze it and give it to the optimizer; with peft, name it in `modules_to_save`",
        )


def _frozen_heads(graph: FlowGraph, blamed: set[Node]) -> dict[Span, list[Node]]:
    """The fresh last layers of trained models. Either the rest was loaded, or a library froze what the user built."""
    measured, learning = graph.measured, models_of(graph.ask(trained)) if graph.has(Step) else set()
    loaded = models_of(leaf for leaf, weight in measured.weights.items() if weight.was_loaded)
    found: dict[Span, list[Node]] = {}
    for leaf, (shape, _, start, _, _, freeze) in measured.weights.items():
        if not (freeze and leaf.layer and start is Start.FRESH and len(shape) > 1 and leaf.layer.root in learning):
            continue
        is_swept_up = freeze in measured.by_library and leaf.layer in measured.users_layers
        if leaf in blamed or leaf in measured.fed or not (is_swept_up or leaf.layer.root in loaded):
            continue
        uses = graph.ask(backpropagated).intersection(graph.ask(consumers).get(freeze, ()))
        if uses and not is_beneath_training(graph, freeze):
            found.setdefault(freeze.span, []).extend(each for each in measured.weights if each.layer is leaf.layer)
    return found


def _thaw(cause: Cause, loop_span: Span, code: Code) -> Fix | None:
    loop, module = code.statement(loop_span), _frozen_module(cause.cut.span, code)
    if module is None or not isinstance(loop, (ast.For, ast.While)) or not loop_span.contains(cause.cut.span):
        return None
    insert = InsertStatement(Span.of(loop_span.path, loop.body[0]), f"{module}.requires_grad_(True)", after=False)
    return Fix(f"Unfreeze `{module}` at the top of the loop", Safety.UNSAFE, (insert,))


def _frozen_module(span: Span, code: Code) -> str | None:
    """`net` of `net.requires_grad_(False)`, or of an enclosing `for p in net.parameters()`."""
    ancestry = code.ancestry(span)
    # The span lies in a statement of the loop, or is that statement.
    loops = [node for node in ancestry[:3] if isinstance(node, ast.For) and len(node.body) == 1]
    candidates: list[tuple[ast.AST, str]] = [(loop.iter, "parameters") for loop in loops]
    for call, method in (*candidates, (ancestry[0], "requires_grad_")):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == method:
            return code.text(Span.of(span.path, call.func.value))
    return None


RULE = Rule(
    code="GP209",
    name="frozen-parameters",
    summary="Parameters are frozen where they are meant to train.",
    explanation="""
    Freezing is usually deliberate. The rule speaks when backward raises because nothing in the loss requires grad, or
    when everything in an optimizer or a parameter group is frozen. The classic case is a critic that is frozen for the
    generator's update and is still frozen in the next round.

    It also speaks of a layer that can never leave its random weights: one that an optimizer holds and that is frozen
    from the start or after the first step, and in a run, a fresh head that was frozen along with its backbone.

    For the critic, the fix unfreezes at the top of the loop.

    Two freezes before training are left alone: that of a normalisation, which starts as the identity, and that of a
    loaded part which keeps its own group in the optimizer.
    """,
    example=Example(
        """
  import torch

  critic = torch.nn.Linear(2, 1)
  noise = torch.ones(2, requires_grad=True)
  for _ in range(3):
+     critic.requires_grad_(True)
      critic(torch.ones(2)).backward()
      critic.requires_grad_(False)
      critic(noise).backward()
""",
        "RuntimeError: element 0 of tensors does not require grad",
    ),
    check=check,
    check_run=check_run,
)

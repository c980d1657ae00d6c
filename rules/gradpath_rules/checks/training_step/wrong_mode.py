from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.flow.events import Backward, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Reading,
    Start,
)
from gradpath_rules.flow.nodes import Cut, Layer, Node
from gradpath_rules.queries.runs.ledger import ledger, site_of
from gradpath_rules.queries.runs.structure import (
    descendants,
    trained,
)
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded, models_of
from gradpath_rules.rewrites import SetKeyword
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code, called_name

_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")
_JUDGING = ("argmax", "argmin", "max", "topk", "gt", "ge", "lt", "le", "eq", "round")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    modal = [each for each in graph.measured.readings if each.layer and _depends_on_mode(each.node)]
    models = models_of(graph.ask(trained))
    yield from _ignored_mode(modal, code)
    modal = [each for each in modal if each.layer and each.layer.root in models]
    yield from _training_in_eval(graph, modal)
    yield from _predicting_in_train(graph, modal)


def _depends_on_mode(node: Node) -> bool:
    return node.operator == "batch_norm" or (node.operator in _DROPOUTS and dict(node.constants).get("p") != 0)


def _ignored_mode(modal: list[Reading], code: Code) -> Iterator[Finding]:
    for node in (each.node for each in modal if each.layer_trains is False and each.node.operator in _DROPOUTS):
        call = code.expression(node.span)
        if not (
            isinstance(call, ast.Call) and called_name(call) == node.operator and ("training", True) in node.constants
        ):
            continue
        if len(call.args) < 3 and all(each.arg not in ("training", None) for each in call.keywords):
            is_method = any(isinstance(each, ast.ClassDef) for each in code.ancestry(node.span))
            fix = Fix(
                "Pass `training=self.training`", Safety.UNSAFE, (SetKeyword(node.span, "training", "self.training"),)
            )
            message = f"`{node.operator}` still drops units after `eval()`: it is not told the mode"
            yield Finding(node.span, message, fixes=[fix] if is_method else [], calls=node.moment.calls)


def _training_in_eval(graph: FlowGraph, modal: list[Reading]) -> Iterator[Finding]:
    stepped = {backward.root for used in graph.ask(ledger).applied.values() for backward in used}
    walked = ancestors(stepped, is_recorded)
    by_place: dict[object, list[Reading]] = {}
    for reading in modal:
        if reading.grad_enabled and reading.node in walked:
            by_place.setdefault((site_of(reading.node), reading.layer), []).append(reading)
    for readings in by_place.values():
        last = readings[-1]
        assert last.layer
        model, resting = (
            last.layer.root,
            [each for each in readings if each.model_trains is False and not each.layer_trains],
        )
        if last not in resting or len({each.step for each in resting}) < 2 or not _is_stepped_after(graph, last, model):
            continue
        own = [
            weight for leaf, weight in graph.measured.weights.items() if leaf.layer is last.layer and not weight.frozen
        ]
        if any(each.layer_trains for each in readings) or any(each.start is Start.FRESH for each in own):
            switches = [
                each for each in graph.measured.mode_sets if not each.trains and each.time < resting[0].node.time
            ]
            switch = next((each for each in reversed(switches) if each.layer is model), None)
            what = (
                "batch normalisation keeps its old statistics"
                if last.node.operator == "batch_norm"
                else "dropout is off"
            )
            yield Finding(
                switch.span if switch else last.node.span,
                f"`{model.full_name}` trains in evaluation mode from step {resting[0].step}, so {what}",
                victims=(model.full_name,),
                repair="Call `train()` before training goes on",
            )


def _is_stepped_after(graph: FlowGraph, reading: Reading, model: Layer) -> bool:
    """A critic may rest in evaluation mode while another model is trained through it."""
    backward = next((each for each in accumulations(graph) if each.time > reading.node.time), None)
    return any(backward and model in models_of(used.get(backward, ())) for used in graph.ask(ledger).applied.values())


def _predicting_in_train(graph: FlowGraph, modal: list[Reading]) -> Iterator[Finding]:
    suspects = [each for each in modal if each.model_trains and each.layer_trains and not each.grad_enabled]
    losses = ancestors(each.root for each in graph.all(Backward)) if suspects else set()
    firsts = {(site_of(each.node), each.layer and each.layer.root): each for each in reversed(suspects)}
    for reading in firsts.values():
        assert reading.layer
        node, model = reading.node, reading.layer.root
        latest = max((each.time for each in graph.all(Step) if each.time < node.time), default=None)
        if (
            latest is None
            or node in losses
            or any(each.trains and latest < each.time < node.time for each in graph.measured.mode_sets)
        ):
            continue
        later = descendants(graph, [node])
        verdicts = [each for each in later if each.operator in _JUDGING or any(edge.is_target for edge in each.edges)]
        block = next(
            (each.cause for each in in_order(ancestors([node])) if each.cut is Cut.NO_GRAD and each.time > latest), None
        )
        if block and any(each.moment.calls != node.moment.calls or each.span != node.span for each in verdicts):
            what = "the statistics of each batch" if node.operator == "batch_norm" else "dropout"
            yield Finding(
                block,
                f"`{model.full_name}` is evaluated in training mode, so its predictions depend on {what}",
                related=(Related(node.span, "This follows the mode"),),
                victims=(model.full_name,),
                repair="Call `eval()` first, and `train()` before training goes on",
            )


RULE = Rule(
    code="GP414",
    name="wrong-mode",
    summary="A model trains in evaluation mode, or is evaluated in training mode.",
    explanation="""
    Dropout and batch normalisation follow the mode. The rule speaks when:

    - a model goes on training after `eval()`, or fresh batch normalisation only ever trains in that mode;
    - a model in training mode makes predictions under `no_grad`, which are compared or ranked and train nothing;
    - `F.dropout` is not told the mode, and drops units after `eval()`.

    A frozen part in evaluation mode is left alone, and so is dropout that is asked for with `training=True` or with
    `train()` just before. For the last fault, the fix passes `self.training`.
    """,
    example=Example(
        """
  import torch

  class Net(torch.nn.Linear):
      def forward(self, x):
-         return torch.nn.functional.dropout(super().forward(x), 0.5)
+         return torch.nn.functional.dropout(super().forward(x), 0.5, training=self.training)

  net, x = Net(2, 64), torch.ones(2)
  net(x).sum().backward()
  net.eval()
  assert net(x).equal(net(x)), "still random"
""",
        "AssertionError: still random",
    ),
    check_run=check,
)

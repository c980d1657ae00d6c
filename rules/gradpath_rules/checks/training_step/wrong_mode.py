from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.switching import evaluate_around, train_each_round
from gradpath_rules.flow.events import (
    Backward,
    ModeSet,
    Step,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.measurements import (
    Reading,
    Start,
)
from gradpath_rules.flow.moment import compatible
from gradpath_rules.flow.nodes import Cut, Layer, Node
from gradpath_rules.queries.escapes import escaped_nodes
from gradpath_rules.queries.protocol.ledger import ledger, site_of
from gradpath_rules.queries.steps import (
    accumulations,
    stepped_optimizers,
)
from gradpath_rules.queries.structure import (
    backpropagated,
    descendants,
    trained,
)
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded, models_of
from gradpath_rules.rewrites import SetKeyword
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, names_in

_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")
_SETS_EVAL = re.compile(r"\.eval\(\)|\.train\([^)]")
_JUDGING = ("argmax", "argmin", "max", "topk", "gt", "ge", "lt", "le", "eq", "round")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    modal = [node for node in graph.nodes if _depends_on_mode(node)]
    for node in modal:
        if node.applied is None and (finding := _untold(node, code)) and _is_in_forward(node.span, code):
            is_meant = _never_evaluates(node.span, code) or _is_steered(node.span, code)
            yield replace(finding, severity=Severity.HINT) if is_meant else finding
    if not (graph.is_program and graph.complete and graph.has(Step)) or ModeSet in graph.dormant:
        return
    learning = models_of(leaf for optimizer in stepped_optimizers(graph) for leaf in optimizer.parameters)
    learning -= models_of(escaped_nodes(graph))
    uses = [(node, node.applied) for node in modal if node.applied and node.applied.root in learning]
    yield from _predicted_training_in_eval(graph, uses, code)
    # A call that was skipped may set the mode, so the text must show that nothing ever does.
    paths = {span.path for node, _ in uses for span in (node.span, *node.moment.calls)}
    if not any(each.trains is not True for each in graph.all(ModeSet)) and not any(
        map(_SETS_EVAL.search, map(code.file_text, paths))
    ):
        yield from _predictions(
            graph, [(node, layer) for node, layer in uses if not node.requires_grad], graph.all(ModeSet), code
        )


def _never_evaluates(span: Span, code: Code) -> bool:
    """Returns whether the file is a program of its own, and sets no mode that the dropout could have followed."""
    text = code.file_text(span.path)
    return (".backward(" in text or code.is_in_notebook(span)) and not _SETS_EVAL.search(text)


def _is_steered(span: Span, code: Code) -> bool:
    """Returns whether callers steer it, by an argument of `forward` that is off or has no default."""
    call, *outer = code.ancestry(span)
    signature = next(each.args for each in outer if isinstance(each, ast.FunctionDef))
    defaults = zip(reversed(signature.args), reversed(signature.defaults), strict=False)
    are_on = {each for each, default in defaults if getattr(default, "value", 1)}
    steered = {each.arg for each in signature.args[1:] if each not in are_on}
    rates = [*call.args[1:], *call.keywords] if isinstance(call, ast.Call) else []
    tests = [each.test for inner, each in pairwise(outer) if isinstance(each, ast.If) and inner in each.body]
    tests = [each for each in tests if isinstance(each, ast.Name)]
    return any(steered & names_in(each) for each in (*rates, *tests))


def _is_in_forward(span: Span, code: Code) -> bool:
    ancestry = code.ancestry(span)
    forward = next((each for each in ancestry if isinstance(each, ast.FunctionDef) and each.name == "forward"), None)
    if forward is None:
        return False
    exits = (each for each in forward.body if isinstance(each, ast.If) and isinstance(each.body[-1], ast.Return))
    tests = [each.test for each in exits if each.lineno < span.line and "training" in ast.unparse(each.test)]
    tests += [each.test for each in ancestry if isinstance(each, (ast.If, ast.IfExp))]
    return not any("train" in ast.unparse(each) for each in tests)


def _rate_follows_mode(call: ast.Call) -> bool:
    """As in `p=0.5 if self.training else 0`. The bare mode in that place is a slip, which makes the rate 1."""
    rates = (*call.args[1:], *(each.value for each in call.keywords))
    return any(".training" in ast.unparse(each) and not isinstance(each, ast.Attribute) for each in rates)


def _untold(node: Node, code: Code) -> Finding | None:
    call = code.expression(node.span)
    if not (isinstance(call, ast.Call) and called_name(call) == node.operator and node.operator in _DROPOUTS):
        return None
    if (
        len(call.args) > 2
        or _rate_follows_mode(call)
        or any(each.arg in ("training", "train", None) for each in call.keywords)
        or node.operator == "alpha_dropout"
    ):
        return None
    is_method = any(isinstance(each, ast.ClassDef) for each in code.ancestry(node.span))
    fix = Fix("Pass `training=self.training`", Safety.UNSAFE, (SetKeyword(node.span, "training", "self.training"),))
    message = f"`{node.operator}` still drops units after `eval()`: it is not told the mode"
    return Finding(node.span, message, fixes=[fix] if is_method else [], calls=node.moment.calls)


def _predicted_training_in_eval(graph: FlowGraph, uses: list[tuple[Node, Layer]], code: Code) -> Iterator[Finding]:
    """Yields each `eval()` that still holds when a line that trained in training mode comes round."""
    trains_at: set[object] = set()
    for node, layer in (use for use in uses if use[0] in graph.ask(backpropagated)):
        switches = (
            each
            for each in reversed(graph.all(ModeSet))
            if each.time < node.time and compatible(each.moment.guard, node.moment.guard)
        )
        switch = next((each for each in switches if each.layer is None or each.layer in layer.lineage), None)
        if switch is None or switch.trains:
            trains_at.add((site_of(node), layer))
            continue
        came_round = node.moment.next_round_of(switch.moment)
        has_lapsed = switch.trains is False and switch.layer is layer.root and (site_of(node), layer) in trains_at
        has_lapsed = has_lapsed and not _may_end_the_epoch(graph, switch, node)
        if not (has_lapsed and came_round) or _is_in_last_round(switch.span, came_round.loop, code):
            continue
        if _is_stepped_after(graph, node, layer.root):
            finding = _left_in_eval(switch.span, node, layer.root, "when the loop comes round")
            yield replace(finding, fixes=[train_each_round(came_round.loop, node, layer.root, code)])


def _may_end_the_epoch(graph: FlowGraph, switch: ModeSet, node: Node) -> bool:
    """Among the batches, a condition that is not periodic may pick the last one."""
    rounds = node.moment.rounds
    is_among_batches = len(rounds) > 1 and node.moment.next_round_of(switch.moment) == rounds[-1]
    conditions = {abs(literal) for literal in switch.moment.guard - node.moment.guard}
    return is_among_batches and bool(conditions) and conditions.isdisjoint(graph.periodic)


def _is_in_last_round(switch: Span, loop: Span, code: Code) -> bool:
    """Returns whether its branch tests for the end of the loop's range, or sets the flag that ends the loop."""
    header = code.statement(loop)
    for inner, branch in pairwise(code.ancestry(switch)):
        if not isinstance(branch, ast.If) or inner not in branch.body:
            continue
        match header, branch.test:
            case ast.For(iter=ast.Call(func=ast.Name(id="range"), args=[end] | [_, end])), test:
                if ast.unparse(test) in _tests_for_end(ast.unparse(header.target), ast.unparse(end)):
                    return True
            case ast.While(test=ast.UnaryOp(op=ast.Not(), operand=ast.Name(id=flag))), _:
                if f"{flag} = True" in map(ast.unparse, branch.body):
                    return True
    return False


def _tests_for_end(counter: str, end: str) -> list[str]:
    last = end.removesuffix(" + 1") if end.endswith(" + 1") else f"{end} - 1"
    return [f"{counter} == {last}", f"{counter} + 1 == {end}"]


def _left_in_eval(span: Span, node: Node, model: Layer, when: str) -> Finding:
    what = "batch normalisation keeps its old statistics" if node.operator == "batch_norm" else "dropout is off"
    message = f"`{model.full_name}` trains in evaluation mode {when}, so {what}"
    related = (Related(node.span, "This follows the mode"),) if span != node.span else ()
    return Finding(
        span,
        message,
        related=related,
        calls=node.moment.calls,
        victims=(model.full_name,),
        repair="Call `train()` before training goes on",
    )


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    modal = [each for each in graph.measured.readings if each.layer and _depends_on_mode(each.node)]
    models = models_of(graph.ask(trained))
    yield from _ignored_mode(modal, code)
    modal = [each for each in modal if each.layer and each.layer.root in models]
    yield from _training_in_eval(graph, modal)
    unrecorded = (each for each in modal if each.model_trains and each.layer_trains and not each.grad_enabled)
    yield from _predictions(
        graph, [(each.node, each.layer) for each in unrecorded if each.layer], graph.measured.mode_sets, code
    )


def _depends_on_mode(node: Node) -> bool:
    if node.operator == "batch_norm":
        return dict(node.constants).get("track_running_stats") is not False
    return node.operator in _DROPOUTS and dict(node.constants).get("p") != 0


def _ignored_mode(modal: list[Reading], code: Code) -> Iterator[Finding]:
    return filter(None, (_untold(each.node, code) for each in modal if each.layer_trains is False))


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
        if (
            last not in resting
            or len({each.step for each in resting}) < 2
            or not _is_stepped_after(graph, last.node, model)
        ):
            continue
        own = [
            weight for leaf, weight in graph.measured.weights.items() if leaf.layer is last.layer and not weight.frozen
        ]
        if any(each.layer_trains for each in readings) or any(each.start is Start.FRESH for each in own):
            switches = [
                each for each in graph.measured.mode_sets if not each.trains and each.time < resting[0].node.time
            ]
            switch = next((each for each in reversed(switches) if each.layer is model), None)
            yield _left_in_eval(
                switch.span if switch else last.node.span, last.node, model, f"from step {resting[0].step}"
            )


def _is_stepped_after(graph: FlowGraph, node: Node, model: Layer) -> bool:
    """A critic may rest in evaluation mode while another model is trained through it."""
    backward = next((each for each in accumulations(graph) if each.time > node.time), None)
    return any(backward and model in models_of(used.get(backward, ())) for used in graph.ask(ledger).applied.values())


def _predictions(
    graph: FlowGraph, uses: list[tuple[Node, Layer]], switches: list[ModeSet], code: Code
) -> Iterator[Finding]:
    """`uses` are in training mode, and record no graph."""
    losses = ancestors(each.root for each in graph.all(Backward)) if uses else set()
    for node, model in {(site_of(node), layer.root): (node, layer.root) for node, layer in reversed(uses)}.values():
        latest = max((each.time for each in graph.all(Step) if each.time < node.time), default=None)
        if latest is None or node in losses or any(each.trains and latest < each.time < node.time for each in switches):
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
                fixes=[evaluate_around(block, node, model, code)],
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
    `train()` just before. `F.dropout` gets only a hint in a script or notebook that never calls `eval()`, or if an
    argument of `forward` that is off, or has no default, sets its rate or switches it on.

    The fixes call `train()` at the top of the loop, put `eval()` and `train()` round the predictions, or pass
    `self.training`.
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
    check=check,
    check_run=check_run,
)

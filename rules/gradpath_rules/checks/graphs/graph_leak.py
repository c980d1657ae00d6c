from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise, takewhile

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Safety, Severity
from gradpath_rules.fixes.carrying import detach_stored
from gradpath_rules.flow.events import Backward, Carry, Escape
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Edge, Fact, Flow, Node
from gradpath_rules.queries.protocol.displacement import displaced_leaves
from gradpath_rules.queries.protocol.reuse import keeps_tensors
from gradpath_rules.queries.runs.growth import growing_chains
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.walks import ancestors, is_recorded, leaf_of, surely_walked
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, names_in, receiver_of, targets_of

_MOST_COMPARED = 16
"""The carries of one place are compared in pairs, and a run may record thousands."""
_FEW_ROUNDS = 16
_RESCALING = (Arithmetic.SAME, Arithmetic.PRODUCT, Arithmetic.QUOTIENT, Arithmetic.REDUCTION)


def leaks(graph: FlowGraph) -> Iterator[Carry]:
    """Returns, for each place, the first carry that shows memory growing."""
    by_place: dict[Span, list[Carry]] = {}
    displacing = {each.change.span for each in graph.ask(displaced_leaves)}
    for carry in (each for each in graph.all(Carry) if each.span not in displacing):
        by_place.setdefault(carry.span, []).append(carry)
    for carries in by_place.values():
        compared = carries[:_MOST_COMPARED]
        extended = _built_upon(compared)
        if leak := next((carry for carry in compared if _grows(graph, carry, compared, extended)), None):
            yield leak


def _built_upon(carries: list[Carry]) -> list[Carry]:
    """The carries whose graph some other goes into. One walk finds them, and there are seldom any."""
    nodes = [node for carry in carries if not carry.is_collection for node in carry.nodes]
    oldest = min((node.time for carry in carries for node in carry.nodes), default=0)
    sources = (edge.source for node in nodes for edge in node.edges if is_recorded(edge))
    behind = ancestors(sources, lambda edge: edge.source.time >= oldest and is_recorded(edge))
    return [carry for carry in carries if not behind.isdisjoint(carry.nodes)]


def _grows(graph: FlowGraph, carry: Carry, at_place: list[Carry], extended: list[Carry]) -> bool:
    if carry.is_collection:
        is_later_round = carry.moment.rounds[-1].number != 0
        return is_later_round and all(_is_needless(graph, each) for each in at_place)
    return any(_extends(carry, earlier) and _is_needless(graph, earlier) for earlier in extended)


def _extends(carry: Carry, earlier: Carry) -> bool:
    if len(carry.moment.rounds) != len(earlier.moment.rounds):
        return False  # What an inner loop leaves behind has not crossed the back edge of the outer one.
    newer = [node for node in carry.nodes if node.time > earlier.time]
    oldest = min((node.time for node in earlier.nodes), default=earlier.time)

    def follows(edge: Edge) -> bool:
        return edge.source.time >= oldest and is_recorded(edge)

    if ancestors(newer, follows).isdisjoint(earlier.nodes):
        return False  # One walk settles the usual case.
    return any(not surely_walked(node, node.moment.guard, follows).isdisjoint(earlier.nodes) for node in newer)


def _is_needless(graph: FlowGraph, carry: Carry) -> bool:
    """Returns whether no backward call will want the carried graph."""
    later = [each.root for each in graph.all(Backward) if each.time > carry.time]

    def follows(edge: Edge) -> bool:
        return edge.flow is not Flow.CUT and not (edge.is_repeat and edge.source in carry.nodes)

    if not ancestors(later, follows).isdisjoint(carry.nodes):
        return False
    if carry.packing and _may_be_detached_unseen(graph, carry):
        return False
    if _is_freed(graph, carry):
        return True
    # A graph that is still whole may be meant for a backward call that is out of sight.
    if carry.is_collection or not _shows_every_backward(graph):
        return False
    has_graph = all(node.requires_grad is Fact.MUST and not node.leaf for node in carry.nodes)
    return has_graph and not any(each.retains_graph for each in graph.all(Backward))


def _may_be_detached_unseen(graph: FlowGraph, carry: Carry) -> bool:
    """Returns whether an unknown container is handed to code that may replace what is in it."""
    whole = carry.nodes[0]
    return carry.packing == "object" and any(
        whole in each.nodes and each.time < carry.time for each in graph.all(Escape)
    )


def _shows_every_backward(graph: FlowGraph) -> bool:
    return graph.is_program and graph.complete and Backward not in graph.dormant and not graph.has(Escape)


def _is_freed(graph: FlowGraph, carry: Carry) -> bool:
    """Returns whether a call has gone through the carried graph, so that it cannot be kept for a later one."""
    return any(
        _shares_graph(node, backward, carry.is_collection)
        for backward in reversed(accumulations(graph))
        if backward.time < carry.time and backward.retains_graph is Fact.NO
        for node in carry.nodes
    )


def _shares_graph(node: Node, backward: Backward, is_collected: bool) -> bool:
    if leaf_of(node):
        return False
    if is_collected:
        return _core(node) in _parts(backward.root)
    walked = surely_walked(node, node.moment.guard | backward.moment.guard)
    if _core(backward.root) in walked or not walked.isdisjoint(_summands(backward.root)):
        return True
    return any(map(keeps_tensors, walked & ancestors((backward.root,), is_recorded)))


def _summands(loss: Node) -> set[Node]:
    """The computed terms of a loss. They have a graph, or there would be no point in adding them."""
    found: set[Node] = set()
    pending = [loss]
    while pending:
        core = _core(pending.pop())
        if core.arithmetic in (Arithmetic.SUM, Arithmetic.COLLECTION):
            terms = {term for term in _recorded_sources(core) if term.edges and not leaf_of(term)} - found
            found |= terms
            pending += terms
    return found


def _parts(loss: Node) -> set[Node]:
    """The loss and the terms that it is the sum of."""
    core = _core(loss)
    parts = {core}
    if core.arithmetic in (Arithmetic.SUM, Arithmetic.COLLECTION) and core.operation != "cat":
        for term in filter(_is_scalar, _recorded_sources(core)):
            parts |= _parts(term)
    return parts


def _is_scalar(node: Node) -> bool:
    """A value is taken to be one if it is reduced, or a loss, or a sum of such."""
    if node.arithmetic is Arithmetic.REDUCTION or guesses.LOSS_TERM.search(node.operation):
        return True
    sources = _recorded_sources(node)
    return node.arithmetic is not None and bool(sources) and _is_scalar(sources[-1])


def _core(node: Node) -> Node:
    """The loss without the constants that scale it."""
    while node.arithmetic in _RESCALING and len(sources := _recorded_sources(node)) == 1:
        node = sources[0]
    return node


def _recorded_sources(node: Node) -> list[Node]:
    return [edge.source for edge in node.edges if is_recorded(edge)]


def _keeps_little(carry: Carry, code: Code) -> bool:
    return any(test(carry, code) for test in (_is_seldom, _is_short_lived, _lasts_one_update, _sums_over_models))


def _sums_over_models(carry: Carry, code: Code) -> bool:
    """Returns whether each round of the loop steps an optimizer of its own, so that there are only a few rounds."""
    loop = next((each for each in code.ancestry(carry.span) if isinstance(each, (ast.For, ast.While))), None)
    if not isinstance(loop, ast.For) or guesses.PREPARES_DATA.search(ast.unparse(loop.iter)):
        return False
    steps = (each for each in ast.walk(loop) if isinstance(each, ast.Call) and called_name(each) == "step")
    optimizers = (each for each in map(receiver_of, steps) if each and names_in(each) & names_in(loop.target))
    # In `optimizers[step % 2]`, a few take turns for many rounds.
    return any(not any(isinstance(part, ast.Mod) for part in ast.walk(each)) for each in optimizers)


def _is_seldom(carry: Carry, code: Code) -> bool:
    """Returns whether it keeps one graph in so many steps, as a log does."""
    inside = takewhile(lambda each: not isinstance(each, (ast.For, ast.While)), code.ancestry(carry.span))
    return any(
        isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)
        for inner, branch in pairwise(inside)
        if isinstance(branch, ast.If) and inner in branch.body
        for node in ast.walk(branch.test)
    )


def _lasts_one_update(carry: Carry, code: Code) -> bool:
    """Returns whether it is a function's own total over a given number of steps, which is no pass over the data."""
    ancestry = code.ancestry(carry.span)
    function = next((each for each in ancestry if isinstance(each, ast.FunctionDef)), None)
    if function is None or carry.is_collection:
        return False
    loops = [each for each in ancestry[: ancestry.index(function)] if isinstance(each, (ast.For, ast.While))]
    match loops, code.statement(carry.span):
        case [ast.For(iter=ast.Call(func=ast.Name(id="range"), args=[count]))], ast.AugAssign(target=ast.Name()):
            return bool(guesses.UPDATING.search(function.name)) and not guesses.EPOCHS.search(ast.unparse(count))
    return False


def _is_short_lived(carry: Carry, code: Code) -> bool:
    """Returns whether it starts afresh after a few rounds, or for each batch or episode, so that memory is bounded."""
    loops = [each for each in code.ancestry(carry.span) if isinstance(each, (ast.For, ast.While))]
    receiver = receiver_of(getattr(code.statement(carry.span), "value", None)) if carry.is_collection else None
    place = receiver or getattr(code.statement(carry.span), "target", None)
    name = ast.unparse(place).rpartition(".")[2] if place else carry.name
    for depth, outer in enumerate(loops[1:], 1):
        if any(node.lineno < loops[depth - 1].lineno for node in _assignments(outer, name)):
            inner = loops[:depth]
            is_spell = guesses.SHORT_SPELL.search(_header(outer)) and not guesses.EPOCHS.search(_header(outer))
            reads_data = any(guesses.LOADER.search(_header(each)) for each in inner)
            return all(map(_has_few_rounds, inner)) or bool(is_spell and not reads_data)
    return False


def _assignments(loop: ast.AST, name: str | None) -> Iterator[ast.expr]:
    targets = (node for each in ast.walk(loop) for target in targets_of(each) for node in ast.walk(target))
    places = (node for node in targets if isinstance(node, (ast.Name, ast.Attribute)))
    stored = (node for node in places if isinstance(node.ctx, ast.Store))
    return (node for node in stored if (node.id if isinstance(node, ast.Name) else node.attr) == name)


def _header(loop: ast.For | ast.While) -> str:
    parts = (loop.target, loop.iter) if isinstance(loop, ast.For) else (loop.test,)
    return " ".join(map(ast.unparse, parts))


def _has_few_rounds(loop: ast.For | ast.While) -> bool:
    match loop:
        case ast.For(iter=ast.Call(func=ast.Name(id="range"), args=[ast.Constant(value=int(count))])):
            return count <= _FEW_ROUNDS
    return False


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for carry in leaks(graph):
        yield Finding(
            carry.span,
            "Memory grows with every step: this keeps each step's graph alive, and no backward call needs it",
            Severity.HINT if _keeps_little(carry, code) else Severity.WARNING,
            fixes=[detach_stored(carry, Safety.UNSAFE, code)],
            calls=carry.nodes[0].moment.calls,
        )


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for node in growing_chains(graph):
        message = "Memory grows with every round: this extends its own graph, and no backward call needs it"
        repair = "Detach what is kept, or compute it under `torch.no_grad()`"
        yield Finding(node.span, message, calls=node.moment.calls, repair=repair)


RULE = Rule(
    code="GP506",
    name="graph-leak",
    summary="A running total, a statistic or a history keeps every step's graph alive.",
    explanation="""
    `total += loss` and `history.append(loss)` keep the loss's graph as well as its value, so memory grows until the
    loop ends. A moving average of activations does the same, and so does a stored dict with the loss in it.
    What an outer loop resets after at most 16 rounds, or for each batch or episode, gets a hint. So do a total over
    the steps of one update or the members of an ensemble, and what is kept only once in so many steps.

    The fix stores the value detached, or each tensor of a dict.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(2, requires_grad=True)
  total = 0.0
  for _ in range(3):
      loss = w.norm()
      loss.backward()
-     total += loss
+     total += loss.detach()
  assert total.grad_fn is None, "keeps three graphs"
""",
        "AssertionError: keeps three graphs",
    ),
    check=check,
    check_run=check_run,
)

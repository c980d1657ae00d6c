from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from gradpath_rules import guesses
from gradpath_rules.checks.training_step.never_backpropagated import left_out_losses, replaced_losses
from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import block_of, siblings
from gradpath_rules.flow.events import Backward, Output
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Arithmetic, Flow, Node, Origin
from gradpath_rules.liveness import assigned_name, is_commented_out, possible_reads
from gradpath_rules.queries.escapes import escaped_nodes
from gradpath_rules.queries.intent import is_fresh
from gradpath_rules.queries.naming import sentence, trainables
from gradpath_rules.queries.walks import ancestors, in_order, is_open, is_recorded
from gradpath_rules.rewrites import Reshape
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, names_in, receiver_of

_SCALING = (Arithmetic.SAME, Arithmetic.PRODUCT, Arithmetic.QUOTIENT, Arithmetic.SUM, Arithmetic.DIFFERENCE)


class Unread(NamedTuple):
    name: str
    span: Span
    calls: tuple[Span, ...]


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    sinks: list[Backward | Output] = [*graph.all(Backward), *graph.all(Output)]
    if graph.observed or not sinks:
        return
    roots = [*(sink.root for sink in sinks), *escaped_nodes(graph)]
    taken = {edge.source for node in graph.nodes for edge in node.edges}.union(roots)
    ends = [node for node in graph.nodes if node.name and node.edges and node.requires_grad and node not in taken]
    if not ends:
        return
    used = ancestors(roots)
    if graph.undefined and graph.undefined & ancestors(roots, lambda edge: edge.flow is Flow.GRADIENT):
        return  # An undefined variable may be a misspelling of any of them.
    told = {each.loss.span for each in replaced_losses(graph)} | {each.loss.span for each in left_out_losses(graph)}
    for node in (each for each in ends if each.time > graph.began and not each.leaf):
        behind = ancestors((node,), lambda edge: is_recorded(edge) and edge.source not in used)
        idle = [leaf for leaf in in_order(behind) if leaf.origin is Origin.LEAF and is_fresh(leaf)]
        if not (idle or _is_scalar(node)) or not (unread := _unread(node, code)) or unread.span in told:
            continue
        if idle and _is_in_forward(unread, code):
            layer = sentence(trainables(idle, (each for each in used if each.origin is Origin.LEAF)))
            message = f"{layer} gets no gradient: its result goes into `{unread.name}`, which is never read"
            is_spare = not graph.has(Backward) and _is_head(behind, used) and _rebinds_its_input(unread, code)
            yield Finding(unread.span, message, _severity(unread, code, is_spare), calls=unread.calls)
        elif _is_scalar(node) and not _is_summary(unread, code) and (sink := _loss_without(node, unread, sinks)):
            yield Finding(
                unread.span,
                f"`{unread.name}` is computed and never used, so the loss lacks this term",
                _severity(unread, code),
                related=(Related(sink.root.span, "This is what is trained"),),
                fixes=[_add_term(unread, sink.root.span, code)],
                calls=unread.calls,
            )


def _is_head(idle: set[Node], used: set[Node]) -> bool:
    """Returns whether the layers come after all that are used, as in a classifier that now returns its features."""
    working = [node.time for node in used if _uses_weights(node)]
    return bool(working) and all(node.time > max(working) for node in idle if _uses_weights(node))


def _rebinds_its_input(unread: Unread, code: Code) -> bool:
    """`x = self.head(x)` is left over from a chain. With a new name, the wrong variable was probably used next."""
    statement = code.statement(unread.span)
    return isinstance(statement, ast.Assign) and unread.name in names_in(statement.value)


def _uses_weights(node: Node) -> bool:
    return node.origin is Origin.UNKNOWN or any(edge.source.origin is Origin.LEAF for edge in node.edges)


def _severity(unread: Unread, code: Code, is_spare: bool = False) -> Severity:
    is_meant = is_spare or is_commented_out(code, unread.span, unread.name) or _is_past_a_tap(unread, code)
    return Severity.HINT if is_meant or _is_written_again(unread, code) else Severity.WARNING


def _is_written_again(unread: Unread, code: Code) -> bool:
    """Returns whether the very next statement is the same one, whose result takes this one's place."""
    statement = code.statement(unread.span)
    block = block_of(code, unread.span.path, statement) if statement else []
    return any(one is statement and ast.dump(one) == ast.dump(other) for one, other in pairwise(block))


def _is_past_a_tap(unread: Unread, code: Code) -> bool:
    """Returns whether an earlier value of the variable was set aside to be returned, as a backbone's features are."""
    body = next((each.body for each in code.ancestry(unread.span) if isinstance(each, ast.FunctionDef)), [])
    match body:
        case [*earlier, ast.Return(value=ast.Name(id=returned))]:
            values = [
                each.value for each in earlier if isinstance(each, ast.Assign) and assigned_name(each) == returned
            ]
            return [ast.unparse(each) for each in values] == [unread.name]
    return False


def _add_term(unread: Unread, loss: Span, code: Code) -> Fix | None:
    """It is manual, since the term's sign and weight are the user's to choose."""
    places = siblings(code, unread.span, loss)
    if not places or places[0] != unread.span or places[0] > places[1] or code.expression(loss) is None:
        return None
    return Fix(f"Add `{unread.name}` to the loss", Safety.MANUAL, (Reshape.around(loss, f"{{0}} + {unread.name}"),))


def _unread(node: Node, code: Code) -> Unread | None:
    """The variable that the value ends in, here or in a caller that it is returned to, if no code reads that."""
    sites = (*node.moment.calls, node.span)
    for depth, site in reversed(list(enumerate(sites))):
        statement = code.statement(site)
        if not isinstance(statement, (ast.Assign, ast.Return)) or statement.value is not code.expression(site):
            return None
        if isinstance(statement, ast.Return):
            continue
        if (name := assigned_name(statement)) is None or name.startswith("_"):
            return None
        reads = possible_reads(code, site.path, statement, name)
        if not reads:
            return Unread(name, Span.of(site.path, statement), sites[:depth])
        if not all(isinstance(read, ast.Name) and _is_returned(Span.of(site.path, read), code) for read in reads):
            return None
    return None


def _is_returned(read: Span, code: Code) -> bool:
    return isinstance(code.ancestry(read)[1], ast.Return)


def _is_in_forward(unread: Unread, code: Code) -> bool:
    """Elsewhere a whole model may be called for what its hooks collect, or to see that it runs."""
    return any(getattr(each, "name", None) == "forward" for each in code.ancestry(unread.span))


def _is_scalar(node: Node) -> bool:
    """Returns whether it is a reduction or a loss function's result, scaled or added to others."""
    if node.arithmetic in _SCALING:
        varying = [edge.source for edge in node.edges if edge.source.requires_grad and edge.source.edges]
        return bool(varying) and _is_scalar(varying[-1])
    is_loss = any(edge.is_target for edge in node.edges)
    return is_loss or node.arithmetic is Arithmetic.REDUCTION or node.operator in ("norm", "vector_norm")


def _is_summary(unread: Unread, code: Code) -> bool:
    """Returns whether it adds up losses that have been trained on. It goes by the text, since a branch may not run."""
    statement, holder, *_ = code.ancestry(unread.span)
    calls = (each for each in ast.walk(holder) if isinstance(each, ast.Call) and each.lineno < unread.span.line)
    trained = {getattr(receiver_of(each), "id", None) for each in calls if called_name(each) == "backward"}
    return any(isinstance(each, ast.Name) and each.id in trained for each in ast.walk(statement))


def _is_of_another_helper(namesake: Node, node: Node, sink: Backward | Output) -> bool:
    """Returns whether the loss has the same term from another function, so that this one is a leftover."""
    is_alike = namesake.operation == node.operation and namesake is not sink.root
    if not (is_alike and namesake.moment.calls != node.moment.calls and namesake.moment.rounds == sink.moment.rounds):
        return False
    lacking = ancestors([node], is_open) - ancestors([namesake], is_open)
    return not any(each.origin is Origin.LEAF for each in lacking)


def _loss_without(node: Node, unread: Unread, sinks: list[Backward | Output]) -> Backward | Output | None:
    """The loss that the term was evidently computed for: the next one, which trains some of the same things."""
    if not guesses.LOSS_TERM.search(unread.name) or guesses.ONLY_REPORTED.search(unread.name):
        return None
    sources = ancestors((node,), is_open)
    for sink in sinks:
        if sink.time < node.time or not (sink.accumulates if isinstance(sink, Backward) else sink.is_loss):
            continue
        is_same_round = node.moment.rounds[: len(sink.moment.rounds)] == sink.moment.rounds
        parts = ancestors((sink.root,), is_open)
        if any(each.name == unread.name and _is_of_another_helper(each, node, sink) for each in parts):
            return None
        # What a lone function's arguments have in common is out of sight.
        shared = sources & parts
        if is_same_round and (isinstance(sink, Output) or any(each.requires_grad for each in shared)):
            return sink
    return None


RULE = Rule(
    code="GP107",
    name="unused-value",
    summary="A layer's output, or a term of the loss, is computed and never used.",
    explanation="""
    The value is assigned to a variable that no code reads. In a `forward`, the rule speaks if that leaves a layer with
    no gradient at all. A penalty must be a sum, a mean, a norm or a loss, be named as a term, and come before the loss.
    One that is only logged is left alone, as is a variable whose name starts with `_`. If its use is commented
    out, it was dropped on purpose, and gets a hint. So do the layers past the features that a backbone returns,
    and those that carry on past all the others where no backward call is in sight, and a statement that is written
    twice.

    For a penalty, the fix adds it to the loss with a weight of 1.
    """,
    example=Example(
        """
  import torch

  w = torch.ones(2, requires_grad=True)
  penalty = 0.5 * w.square().sum()
- loss = w.sum()
+ loss = w.sum() + penalty
  loss.backward()
  assert w.grad[0] == 2, "not penalised"
""",
        "AssertionError: not penalised",
    ),
    check=check,
)

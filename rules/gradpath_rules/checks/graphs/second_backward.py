import ast
from collections.abc import Iterator
from dataclasses import replace

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.flow.events import Backward, Batched, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Fact
from gradpath_rules.queries.intent import are_loose, is_named_as_target
from gradpath_rules.queries.naming import called, sentence
from gradpath_rules.queries.protocol.reuse import Reuse, keeps_tensors, reuses
from gradpath_rules.queries.steps import is_stepped_between, repeats
from gradpath_rules.queries.walks import ancestors, in_order, is_recorded, leaf_of
from gradpath_rules.rewrites import Reshape, SetKeyword
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    yield from _sliced_into_batches(graph, code)
    for reuse in graph.ask(reuses):
        if reuse.carries:
            continue  # That is `carried-graph`.
        is_stepped = is_stepped_between(graph, reuse.first, reuse.second)
        if reuse.is_left_over:
            yield _left_over(reuse, code)
        elif reuse.first.span == reuse.second.span and (is_stepped or not graph.has(Step)):
            yield _computed_before_loop(reuse, code)
        else:
            finding = _freed_too_soon(reuse, is_stepped, code)
            yield replace(finding, is_about_loose_tensors=are_loose(graph, [reuse.shared]))


def _sliced_into_batches(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for batched in (each for each in graph.all(Batched) if keeps_tensors(each.tensor)):
        backward = next((first for first, _ in repeats(graph) if first.time > batched.time), None)
        if backward and backward.retains_graph is Fact.NO and batched.happens_whenever(backward):
            detach = Fix(
                "Detach it, as a constant", Safety.UNSAFE, (Reshape.around(batched.tensor.span, "{0}.detach()"),)
            )
            yield Finding(
                batched.tensor.span,
                f"{sentence(called(batched.tensor, 'this value'))} keeps its graph, which one batch frees",
                related=(Related(batched.span, "Every batch is a slice of it"),),
                fixes=[detach if code.expression(batched.tensor.span) else None],
                calls=batched.tensor.moment.calls,
            )


def check_run(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    if (second := graph.measured.found_freed) is None:
        return
    walked = ancestors([second.root], is_recorded)
    for first in (each for each in reversed(graph.all(Backward)) if each.time < second.time and not each.retains_graph):
        if shared := [node for node in in_order(ancestors([first.root], is_recorded) & walked) if not leaf_of(node)]:
            yield Finding(
                shared[-1].span,
                f"Backward raises: an earlier call has freed the graph of {called(shared[-1], 'this value')}",
                Severity.ERROR,
                (Related(first.span, "This frees the graph"),),
                calls=shared[-1].moment.calls,
                repair="Detach it if it need not learn, or compute it again for each call",
            )
            return


def _left_over(reuse: Reuse, code: Code) -> Finding:
    """The earlier loop is sound, so the finding goes where its result is taken up."""
    shared, loop = reuse.shared, reuse.first.moment.rounds[0].loop
    later = (node for node in in_order(ancestors((reuse.second.root,), is_recorded)) if node.time > reuse.first.time)
    use = next((node for node in later if any(edge.source is shared for edge in node.edges)), reuse.second)
    name = sentence(called(shared, "a value"))
    return Finding(
        use.span,
        f"{name} is left over from the loop of {code.cite(loop)}, which freed its graph, so backward raises",
        Severity.ERROR if reuse.is_certain else Severity.WARNING,
        (Related(shared.span, "It is computed here"), Related(reuse.second.span, "This needs the graph again")),
        calls=use.moment.calls,
        repair="Compute it again, or detach it if it need not learn",
    )


def _computed_before_loop(reuse: Reuse, code: Code) -> Finding:
    shared, name = reuse.shared, called(reuse.shared, "a value")
    return Finding(
        shared.span,
        f"{sentence(name)} is computed once, outside the loop, so the second backward finds its graph freed",
        Severity.ERROR,
        (Related(reuse.first.span, "This frees the graph, and needs it again in the next round"),),
        [_detach(reuse, code)],
        shared.moment.calls,
    )


def _freed_too_soon(reuse: Reuse, is_stepped: bool, code: Code) -> Finding:
    first, second, shared = reuse.first, reuse.second, reuse.shared
    retain = SetKeyword(first.span, "retain_graph", "True")
    fix = Fix("Pass `retain_graph=True`", Safety.MANUAL if is_stepped else Safety.UNSAFE, (retain,))
    return Finding(
        first.span,
        f"This frees the graph of {called(shared, 'a value')}, so the backward call of {code.cite(second.span)} raises",
        Severity.ERROR,
        (Related(shared.span, "Both calls go through this"), Related(second.span, "This needs the graph again")),
        [fix] if isinstance(code.expression(first.span), ast.Call) else [],
        first.moment.calls,
    )


def _detach(reuse: Reuse, code: Code) -> Fix | None:
    """Right for a target. If it is the only way to some trainable, it must be computed in the loop instead."""
    shared = reuse.shared
    if code.expression(shared.span) is None:
        return None
    safety = Safety.UNSAFE if is_named_as_target(shared) or not reuse.is_only_way_to_a_leaf() else Safety.MANUAL
    return Fix("Detach it, as a constant", safety, (Reshape.around(shared.span, "{0}.detach()"),))


RULE = Rule(
    code="GP502",
    name="second-backward",
    summary="Backward goes through a graph that an earlier call has freed.",
    explanation="""
    Two losses share part of their graph, or a value that is computed before a loop is used in every round, or a
    variable is left over from an earlier loop. Add the losses up, detach the shared value where it need not learn, or
    compute it again.

    The fix keeps the graph with `retain_graph=True`. It is manual when an optimizer steps in between, which would make
    the kept graph stale. For a value from before the loop, the fix detaches it; that is manual if a
    trainable would starve.
    """,
    example=Example(
        """
  import torch

  hidden = torch.nn.Linear(2, 2)(torch.ones(2)).tanh()
- hidden[0].backward()
+ hidden[0].backward(retain_graph=True)
  hidden[1].backward()
""",
        "RuntimeError: Trying to backward through the graph a second time",
    ),
    check=check,
    check_run=check_run,
)

from __future__ import annotations

import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import (
    insert_before,
    receiver_text,
    siblings,
)
from gradpath_rules.flow.events import (
    Backward,
    Optimizer,
    Step,
    ZeroGrad,
)
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node, Origin
from gradpath_rules.queries.naming import optimizer_name, quoted
from gradpath_rules.queries.protocol.ledger import ledger, site_of
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.steps import may_clear
from gradpath_rules.queries.structure import (
    consumers,
    victims_of,
)
from gradpath_rules.queries.walks import ancestors, is_open, is_recorded
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code

_MOST_RESULTS = 2


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    if len(graph.optimizers) < 2:
        return
    applied, fed = graph.ask(ledger)
    for step, used in applied.items():
        if len(used) < 2 or not any(may_clear(each, step.optimizer, []) for each in graph.all(ZeroGrad)):
            continue  # With no clearing at all, it is `never-cleared`.
        *earlier, own = used
        for foreign in earlier:
            users = [each for each, its in applied.items() if foreign in its and each.time < own.time]
            rival = users[0].optimizer if len(users) == 1 and site_of(foreign) != site_of(own) else None
            if not rival or not set(rival.parameters).isdisjoint(step.optimizer.parameters):
                continue
            are_frozen = not graph.observed and all(_is_frozen(leaf, foreign, code) for leaf in used[foreign])
            if are_frozen or _is_cycle(graph, foreign, own, step.optimizer, rival):
                continue
            if fed[own].intersection(rival.parameters) or _comes_after(graph, used[foreign], rival):
                victims = victims_of(graph, used[foreign])
                yield Finding(
                    foreign.span,
                    f"This loss is for {optimizer_name(rival)}, but its gradient is still on {quoted(victims)} when "
                    f"{optimizer_name(step.optimizer)} steps",
                    Severity.WARNING if _surely_reaches(graph, foreign, used[foreign]) else Severity.HINT,
                    related=(Related(own.span, "This adds to it"), Related(step.span, "This applies both")),
                    fixes=[_clear(own, step, code)],
                    calls=foreign.moment.calls,
                    victims=victims,
                    repair="Clear the gradients just before the backward call that they are meant for",
                )


def _is_frozen(leaf: Node, backward: Backward, code: Code) -> bool:
    """The graph does not follow the flags of an unknown model, so the last call that could set them decides."""
    if leaf.operation != "weights" or not (holders := code.ancestry(backward.span)):
        return False
    scope = next((each for each in holders if isinstance(each, ast.FunctionDef)), holders[-1])
    calls = (each for each in ast.walk(scope) if isinstance(each, ast.Call) and each.lineno < backward.span.line)
    model = leaf.name or ""
    handling = [
        each
        for each in calls
        if ast.unparse(each.func) in (f"{model}.requires_grad_", f"{model}.parameters", f"{model}.named_parameters")
        or model in map(ast.unparse, each.args)
    ]
    last = max(handling, key=lambda each: each.lineno, default=None)
    return last is not None and ast.unparse(last) == f"{model}.requires_grad_(False)"


def _is_cycle(graph: FlowGraph, foreign: Backward, own: Backward, optimizer: Optimizer, rival: Optimizer) -> bool:
    """An encoder and a decoder that feed each other, one way in each loss, share them. Rivals keep to one order."""

    def feeds(first: Optimizer, second: Optimizer, backward: Backward) -> bool:
        trained = ancestors([backward.root], is_open)
        uses = (node for leaf in second.parameters for node in graph.ask(consumers).get(leaf, ()) if node in trained)
        return not ancestors(uses, is_open).isdisjoint(first.parameters)

    return feeds(rival, optimizer, foreign) and feeds(optimizer, rival, own) and not feeds(rival, optimizer, own)


def _surely_reaches(graph: FlowGraph, backward: Backward, leaves: list[Node]) -> bool:
    """Unknown code that is handed many results at once picks some, and may well detach them."""
    if graph.observed:
        return True
    live, theirs = graph.ask(Reach).live, graph.ask(Reach).mask(leaves)
    calls = (node for node in ancestors([backward.root], is_open) if node.origin is Origin.UNKNOWN)
    given_many = (node for node in calls if sum(bool(live[e.source] & theirs) for e in node.edges) > _MOST_RESULTS)
    crowded = {id(edge) for node in given_many for edge in node.edges}
    return not ancestors([backward.root], lambda edge: is_open(edge) and id(edge) not in crowded).isdisjoint(leaves)


def _comes_after(graph: FlowGraph, leaves: list[Node], rival: Optimizer) -> bool:
    """Returns whether the rival's gradient passes through them, as a generator's does through its critic."""
    uses = (node for leaf in leaves for node in graph.ask(consumers).get(leaf, ()))
    return not ancestors(uses, is_recorded).isdisjoint(rival.parameters)


def _clear(own: Backward, step: Step, code: Code) -> Fix | None:
    call = code.expression(step.span)
    if not (isinstance(call, ast.Call) and not call.args and siblings(code, own.span, step.span)):
        return None
    clear = f"{receiver_text(code, step.span)}.zero_grad()"
    return Fix(f"Call `{clear}`", Safety.UNSAFE, (insert_before(code, own.span, clear),))


RULE = Rule(
    code="GP411",
    name="leaked-gradient",
    summary="One player's loss leaves a gradient that the other player's step applies.",
    explanation="""
    A critic's loss reaches the generator unless its samples are detached, and the generator's loss always reaches the
    critic. That is harmless if those gradients are cleared before the other's own backward call. Otherwise each player
    also steps in its opponent's direction. Losses that add up in a shared encoder on purpose are left alone, and so
    are those of two models that swap places. It is a hint if the only way leads through unknown code that is
    handed many results at once.

    The fix clears the gradients just before the player's own backward call.
    """,
    example=Example(
        """
  import torch

  maker, critic = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)
  maker_optimizer, critic_optimizer = torch.optim.SGD([maker], lr=0.1), torch.optim.SGD([critic], lr=0.1)
  maker_optimizer.zero_grad()
  (critic * maker).sum().backward()
  critic_optimizer.step()
+ maker_optimizer.zero_grad()
  (-critic * maker).sum().backward()
  maker_optimizer.step()
  assert maker > 1, "steps the wrong way"
""",
        "AssertionError: steps the wrong way",
    ),
    check=check,
)

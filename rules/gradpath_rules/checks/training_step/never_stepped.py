from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import insert_after, receiver_text, siblings
from gradpath_rules.flow.events import Optimizer
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Layer
from gradpath_rules.queries.modes import is_evaluating
from gradpath_rules.queries.naming import optimizer_name
from gradpath_rules.queries.protocol.misdirection import misdirected_steps
from gradpath_rules.queries.protocol.wasted_gradients import unapplied_gradients
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for backward, clear, optimizer in unapplied_gradients(graph):
        if any(each.meant is optimizer for each in graph.ask(misdirected_steps)):
            continue  # That is `wrong-optimizer`.
        # A pass in evaluation mode measures something, and a step would train the model during it.
        is_measuring = is_evaluating(graph, _modules_of(optimizer), backward)
        yield Finding(
            backward.span,
            f"These gradients are never applied: {optimizer_name(optimizer)} is cleared, but never steps",
            Severity.HINT if is_measuring else Severity.WARNING,
            related=(Related(clear.span, "They are cleared here"),),
            fixes=[] if is_measuring else [_step_after(backward.span, clear.span, code)],
            calls=backward.moment.calls,
        )


def _modules_of(optimizer: Optimizer) -> set[Layer]:
    """The modules that hold all its parameters."""
    lineages = [set(leaf.layer.lineage) if leaf.layer else set() for leaf in optimizer.parameters]
    return set.intersection(*lineages) if lineages else set()


def _step_after(backward: Span, clear: Span, code: Code) -> Fix | None:
    optimizer = receiver_text(code, clear)
    if not (optimizer and siblings(code, clear, backward)):
        return None
    call = f"{optimizer}.step()"
    return Fix(f"Call `{call}`", Safety.UNSAFE, (insert_after(code, backward, call),))


RULE = Rule(
    code="GP403",
    name="never-stepped",
    summary="A training loop computes and clears gradients, and never steps.",
    explanation="""
    The loss is computed and backpropagated, and the weights never move. A scheduler's `step()` does not move them
    either. The rule is silent if the gradients are read, or the optimizer is handed to code that is out of sight.
    A loop that starts with the model in evaluation mode is taken to measure something, and gets a hint.

    The fix steps after backward.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  for _ in range(3):
      optimizer.zero_grad()
      w.sum().backward()
+     optimizer.step()
  assert w == -3, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)

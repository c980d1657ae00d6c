from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.placement import insert_after, siblings
from gradpath_rules.fixes.rewrites import InsertStatement
from gradpath_rules.flow.events import NamedLoss, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.naming import optimizer_name
from gradpath_rules.queries.unused_losses import left_out_losses, replaced_losses
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for loss, place in replaced_losses(graph):
        yield Finding(
            place,
            f"The `{loss.name}` of line {loss.span.line} is never backpropagated: this replaces it first",
            related=(Related(loss.span, "This loss is computed, and never used"),),
            calls=loss.moment.calls,
        )
    for loss, step, instead in left_out_losses(graph):
        others = [Related(root.span, "Only this is backpropagated") for root in instead]
        yield Finding(
            loss.span,
            f"`{loss.name}` is never backpropagated, so {optimizer_name(step.optimizer)} steps without it",
            related=(*others, Related(step.span, "The step")),
            fixes=[] if instead else [_call_backward(loss, step, code)],
            calls=loss.moment.calls,
        )


def _call_backward(loss: NamedLoss, step: Step, code: Code) -> Fix | None:
    call = f"{loss.name}.backward()"
    is_in_closure = loss.moment.calls[-1:] == (step.span,)
    if is_in_closure:
        insert = insert_after(code, loss.span, call)
    elif places := siblings(code, loss.span, step.span):
        insert = InsertStatement(places[1], call, after=False)
    else:
        return None
    return Fix(f"Call `{call}`", Safety.UNSAFE, (insert,))


RULE = Rule(
    code="GP407",
    name="never-backpropagated",
    summary="A loss is computed, and backward is never called on it.",
    explanation="""
    The variable is overwritten before anything reads it, or the optimizer steps with no backward call, or with one on a
    mere penalty. The rule goes by the variable's name. It is silent if the loss is handed to code out of sight.

    Where backward is missing altogether, the fix adds it.
    """,
    example=Example(
        """
  import torch

  w = torch.zeros(1, requires_grad=True)
  optimizer = torch.optim.SGD([w], lr=1.0)
  loss = w.sum()
+ loss.backward()
  optimizer.step()
  assert w == -1, "never changes"
""",
        "AssertionError: never changes",
    ),
    check=check,
)

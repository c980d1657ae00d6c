from collections.abc import Iterator

from gradpath_rules.diagnostic import Related, Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.early_steps import early_steps
from gradpath_rules.queries.naming import called
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for step, weight, user, sink in early_steps(graph):
        name = called(weight, "a weight")
        yield Finding(
            step.span,
            f"The backward call of line {sink.span.line} raises: this changes {name}, which it still needs",
            Severity.ERROR,
            (Related(user.span, "This saves the weights for backward"), Related(sink.span, "This needs them")),
            calls=step.moment.calls,
        )


RULE = Rule(
    code="GP505",
    name="step-before-backward",
    summary="An optimizer steps, and a later backward call goes through the weights as they were.",
    explanation="""
    A step changes the weights in place. A graph that was recorded before it, such as a generator's loss through the
    discriminator, or a hidden state kept with `retain_graph=True`, can then no longer be backpropagated.

    Run that forward pass again after the step, or call every backward before any step. Which is right depends on the
    method, so there is no automatic fix.
    """,
    example=Example(
        """
  import torch

  critic = torch.nn.Linear(2, 1)
  optimizer = torch.optim.SGD(critic.parameters(), lr=0.1)
  fake = torch.ones(2, requires_grad=True)
  score = critic(fake)
  score.backward(retain_graph=True)
  optimizer.step()
- (-score).backward()
+ (-critic(fake)).backward()
""",
        "RuntimeError: one of the variables needed for gradient computation has been modified",
    ),
    check=check,
)

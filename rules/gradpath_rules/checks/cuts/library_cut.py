import ast
from collections.abc import Iterator
from dataclasses import replace

from gradpath_rules.diagnostic import Fix
from gradpath_rules.explaining import finding
from gradpath_rules.fixes.unwrapping import removal_safety
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut
from gradpath_rules.queries.causes import causes_by
from gradpath_rules.rewrites import RenameAttribute, Rewrite, SetKeyword
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.syntax import Code


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for cause in causes_by(graph, Cut.STATE_DICT, Cut.SAMPLE, Cut.CHECKPOINT):
        span = cause.cut.cause or cause.cut.span
        rewrite: Rewrite
        if cause.cut.cut is Cut.STATE_DICT:
            reason, title = "`state_dict()` holds detached tensors", "Pass `keep_vars=True`"
            rewrite = SetKeyword(span, "keep_vars", "True")
        elif cause.cut.cut is Cut.SAMPLE:
            reason, title = "`sample()` draws without a graph", "Use `rsample()`"
            rewrite = RenameAttribute(span, "rsample")
        else:
            reason = "a reentrant checkpoint records no graph when none of its inputs requires grad"
            title, rewrite = "Pass `use_reentrant=False`", SetKeyword(span, "use_reentrant", "False")
        fix = Fix(title, removal_safety(cause), (rewrite,))
        fixes = [fix] if isinstance(code.expression(span), ast.Call) else []
        yield replace(finding(cause, reason, fixes, span), repair=title)


RULE = Rule(
    code="GP210",
    name="library-cut",
    summary="A torch function cuts the graph without saying so in its name.",
    explanation="""
    | Call | Why it cuts | Fix |
    |---|---|---|
    | `model.state_dict()` | Its tensors are detached | `keep_vars=True` |
    | `distribution.sample()` | It draws under `no_grad` | `rsample()` |
    | Reentrant `checkpoint(block, x)` | It records nothing unless `x` requires grad | `use_reentrant=False` |

    A sample that is scored with `log_prob`, as in REINFORCE, is left alone. So is the action that a policy returns.
    """,
    example=Example(
        """
  import torch

  mean = torch.zeros(2, requires_grad=True)
- action = torch.distributions.Normal(mean, 1.0).sample()
+ action = torch.distributions.Normal(mean, 1.0).rsample()
  action.pow(2).sum().backward()
""",
        "RuntimeError: element 0 of tensors does not require grad",
    ),
    check=check,
)

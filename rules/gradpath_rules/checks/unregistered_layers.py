import ast
from collections.abc import Iterator

from gradpath_rules.diagnostic import Fix, Related, Safety
from gradpath_rules.fixes.rewrites import Replace, Reshape, Rewrite
from gradpath_rules.fixes.spelling import spell
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.slips import Unregistered
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_METHODS_TORCH_LACKS = ("get", "setdefault", "index", "remove", "sort")


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for slip in graph.all(Unregistered):
        yield Finding(
            slip.span,
            f"What `self.{slip.name}` holds is never trained: `parameters()` does not look inside plain containers",
            related=(Related(slip.first, "This is left out of `parameters()`, `state_dict()` and `to()`"),),
            fixes=_fixes(slip, code),
        )


def _fixes(slip: Unregistered, code: Code) -> tuple[Fix, ...]:
    rewrites: list[Rewrite] = []
    names = []
    for span, wrapper in slip.containers:
        container = code.expression(span)
        is_nested = any(other != span and other.contains(span) for other, _ in slip.containers)
        if container is None or is_nested:
            return ()
        name, imports = spell(code, span.path, f"torch.nn.{wrapper}")
        names.append(name)
        rewrites += [_wrapped(container, span, name, code), *(each for each in imports if each not in rewrites)]
    if not names:
        return ()
    safety = Safety.MANUAL if _needs_plain_container(slip, code) else Safety.UNSAFE
    return (Fix(f"Use `{names[0]}`", safety, tuple(rewrites)),)


def _needs_plain_container(slip: Unregistered, code: Code) -> bool:
    owner = next((node for node in code.ancestry(slip.span) if isinstance(node, ast.ClassDef)), None)
    text = ast.unparse(owner) if owner else ""
    return any(f"self.{slip.name}.{method}(" in text for method in _METHODS_TORCH_LACKS)


def _wrapped(container: ast.expr, span: Span, name: str, code: Code) -> Rewrite:
    if code.text(span) in ("[]", "{}"):
        return Replace(span, f"{name}()")
    if isinstance(container, ast.Call) and getattr(container.func, "id", "") in ("list", "tuple"):
        return Replace(Span.of(span.path, container.func), name)
    return Reshape.around(span, name + "({0})")


RULE = Rule(
    code="GP301",
    name="unregistered-layers",
    summary="A module keeps layers or parameters in a plain list or dict.",
    explanation="""
    `parameters()` finds only attributes that are modules or parameters. Layers in a plain container run, but no
    optimizer built from the model trains them, `to()` does not move them, and checkpoints leave them out.

    The rule is silent when the same objects are also registered some other way, given to an optimizer, frozen, or
    handed in from outside.

    The fix uses `nn.ModuleList`, `nn.ModuleDict`, `nn.ParameterList` or `nn.ParameterDict`.
    """,
    example=Example(
        """
  from torch import nn

  class Stack(nn.Module):
      def __init__(self):
          super().__init__()
-         self.layers = [nn.Linear(2, 2) for _ in range(3)]
+         self.layers = nn.ModuleList([nn.Linear(2, 2) for _ in range(3)])

  assert list(Stack().parameters()), "nothing to train"
""",
        "AssertionError: nothing to train",
    ),
    check=check,
)

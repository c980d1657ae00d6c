import ast
from collections.abc import Iterator
from typing import NamedTuple

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.spelling import spell
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import ModuleAttribute
from gradpath_rules.liveness import is_differentiated_by_hand
from gradpath_rules.rewrites import Replace, Reshape, Rewrite
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

_METHODS_TORCH_LACKS = ("get", "setdefault", "index", "remove", "sort")


class Unregistered(NamedTuple):
    span: Span
    name: str
    containers: tuple[tuple[Span, str], ...]
    first: Span
    """Where the first of the layers is made."""


def unregistered_layers(graph: FlowGraph) -> Iterator[Unregistered]:
    for attribute in graph.all(ModuleAttribute):
        lost = [
            each for each in attribute.holdings if each.is_trainable and not (each.is_optimised or each.is_prepared)
        ]
        if not lost or not attribute.owner_is_module():
            continue
        first = lost[0].made_at
        if attribute.is_container:
            containers = dict(container for each in lost for container in each.containers)
            yield Unregistered(attribute.span, attribute.name, tuple(containers.items()), first)
        else:
            yield Unregistered(first, attribute.name, (), first)


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    for found in unregistered_layers(graph):
        if _is_table(found, code) or is_differentiated_by_hand(code, found.span, found.name):
            continue
        yield Finding(
            found.span,
            f"What `self.{found.name}` holds is never trained: `parameters()` does not look inside plain containers",
            Severity.WARNING if _may_be_used(found, code) and not _is_handed_out(found, code) else Severity.HINT,
            related=(Related(found.first, "This is left out of `parameters()`, `state_dict()` and `to()`"),),
            fixes=_fixes(found, code),
        )


def _is_table(found: Unregistered, code: Code) -> bool:
    """Returns whether it is a dict that only serves the constructor, to choose from."""
    owner = next((node for node in code.ancestry(found.span) if isinstance(node, ast.ClassDef)), None)
    if owner is None or [wrapper for _, wrapper in found.containers] != ["ModuleDict"]:
        return False
    methods = [each for each in owner.body if isinstance(each, ast.FunctionDef)]

    def readers(name: str) -> set[str]:
        return {each.name for each in methods if any(_reads(node, name) for node in ast.walk(each))}

    is_chosen_from = any(
        isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) and _reads(node.value, found.name)
        for node in ast.walk(owner)
    )
    return is_chosen_from and all(readers(each) == {"__init__"} for each in readers(found.name) - {"__init__"})


def _is_handed_out(found: Unregistered, code: Code) -> bool:
    """Returns whether a method returns these tensors, as a list of parameters for an optimizer of their own."""
    owner = next((node for node in code.ancestry(found.span) if isinstance(node, ast.ClassDef)), None)
    if owner is None or "ParameterList" not in (wrapper for _, wrapper in found.containers):
        return False
    if "Parameter(" in code.text(found.first):
        return False  # That is meant to be registered.
    if any(guesses.PARAMETER_LISTING.search(getattr(each, "name", "")) for each in owner.body):
        return True
    return any(
        isinstance(node, ast.Return) and node.value and _reads(node.value, found.name) for node in ast.walk(owner)
    )


def _reads(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == name and isinstance(node.ctx, ast.Load)


def _may_be_used(found: Unregistered, code: Code) -> bool:
    """A class that is only printed, is not finished, or has a spare list, computes nothing with these layers."""
    ancestry = code.ancestry(found.span)
    owner = next((node for node in ancestry if isinstance(node, ast.ClassDef)), None)
    builder = next((node for node in ancestry if isinstance(node, ast.FunctionDef)), None)
    if owner is None or builder is None or not found.containers:
        return True
    if not _is_plain_module(owner) or builder.name != "__init__":
        return True
    nodes = list(ast.walk(ancestry[-1]))
    reads = {node for node in nodes if _reads(node, found.name)}.difference(ast.walk(builder))
    # Another module's `self.layers` is its own.
    others = (each for each in nodes if isinstance(each, ast.ClassDef) and each is not owner and _is_plain_module(each))
    selfs = (node for other in others for node in ast.walk(other) if node in reads)
    return bool(reads.difference(node for node in selfs if ast.unparse(node) == f"self.{found.name}"))


def _is_plain_module(cls: ast.ClassDef) -> bool:
    return bool(cls.bases) and all(ast.unparse(base).endswith("nn.Module") for base in cls.bases)


def _fixes(found: Unregistered, code: Code) -> tuple[Fix, ...]:
    rewrites: list[Rewrite] = []
    names = []
    for span, wrapper in found.containers:
        container = code.expression(span)
        is_nested = any(other != span and other.contains(span) for other, _ in found.containers)
        if container is None or is_nested:
            return ()
        name, imports = spell(code, span.path, f"torch.nn.{wrapper}")
        names.append(name)
        rewrites += [_wrapped(container, span, name, code), *(each for each in imports if each not in rewrites)]
    if not names:
        return ()
    safety = Safety.MANUAL if _needs_plain_container(found, code) else Safety.UNSAFE
    return (Fix(f"Use `{names[0]}`", safety, tuple(rewrites)),)


def _needs_plain_container(found: Unregistered, code: Code) -> bool:
    owner = next((node for node in code.ancestry(found.span) if isinstance(node, ast.ClassDef)), None)
    text = ast.unparse(owner) if owner else ""
    return any(f"self.{found.name}.{method}(" in text for method in _METHODS_TORCH_LACKS)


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

    The rule is silent when the same objects are also registered some other way, given to an optimizer, frozen,
    differentiated by the class itself or handed in from outside, and on a dict from which only the constructor chooses.
    It only hints if nothing in the file reads them, or if they are tensors that a method returns for an optimizer.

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

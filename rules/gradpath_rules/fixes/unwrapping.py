"""Taking the cuts off an expression."""

from __future__ import annotations

import ast
from typing import NamedTuple

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.fixes.spelling import spell
from gradpath_rules.flow.nodes import Arithmetic, Cut, Node
from gradpath_rules.queries.causes import Cause
from gradpath_rules.rewrites import Replace, Reshape
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name

_METHODS = frozenset({"detach", "item", "numpy", "tolist", "requires_grad_"})
_LIST_MAKERS = frozenset({"tensor", "as_tensor", "asarray", "Tensor", "FloatTensor", "DoubleTensor", "array"})
_WRAPPERS = _LIST_MAKERS | {"Parameter", "Variable", "from_numpy", "new_tensor", "float"}
_FOREIGN = ("numpy", "tolist", "scipy", "sklearn", "cv2", "skimage", "int")


class Unwrapped(NamedTuple):
    inner: ast.expr
    removed: list[str]


def unwrap(expression: ast.expr, cuts: set[Span], path: str) -> Unwrapped:
    """Strip wrappers from the outside for as long as a blamed cut remains inside."""
    removed: list[str] = []
    while any(Span.of(path, expression).contains(cut) for cut in cuts) and (layer := _peel(expression, removed)):
        name, inner = layer
        if Span.of(path, expression) not in cuts and not _is_chain_to_cut(inner, cuts, path):
            break
        removed.append(name)
        expression = inner
    return Unwrapped(expression, removed)


def _is_chain_to_cut(expression: ast.expr, cuts: set[Span], path: str) -> bool:
    layer = _peel(expression, [".numpy()"])
    return Span.of(path, expression) in cuts or (layer is not None and _is_chain_to_cut(layer[1], cuts, path))


def _peel(node: ast.expr, removed: list[str]) -> tuple[str, ast.expr] | None:
    if isinstance(node, ast.Attribute) and node.attr == "data":
        return ".data", node.value
    if not isinstance(node, ast.Call):
        return None
    name = called_name(node)
    if isinstance(node.func, ast.Attribute) and (name in _METHODS or (name in ("cpu", "clone") and removed)):
        return f".{name}()", node.func.value
    if name in _WRAPPERS and node.args and not isinstance(node.args[0], ast.Starred):
        return f"{name}(...)", node.args[0]
    return None


def removal_safety(cause: Cause) -> Safety:
    return Safety.UNSAFE if cause.is_only_choice else Safety.MANUAL


def removal(cause: Cause, code: Code) -> Fix | None:
    """The fix that removes a cause's chain of cuts, if the expression is nothing but wrappers round a tensor."""
    span, cuts = cause.outermost.span, {node.span for node in cause.others}
    expression = code.expression(span)
    if expression is None:
        return None
    inner, removed = unwrap(expression, cuts, span.path)
    if not removed and cause.outermost.cut is Cut.REWRAP and isinstance(expression, ast.Call) and expression.args:
        # Imported under another name.
        inner, removed = expression.args[0], [f"{cause.outermost.operation}(...)"]
    if not removed or not _leaves_tensors(cause, span, Span.of(span.path, inner)):
        return None
    safety = removal_safety(cause)
    if removed[-1].removesuffix("(...)") in _LIST_MAKERS and _holds_several(cause, inner):
        stack, imports = spell(code, span.path, "torch.stack")
        if isinstance(inner, (ast.List, ast.Tuple)) and any(isinstance(each, ast.Constant) for each in inner.elts):
            return None
        return Fix(
            f"Use `{stack}`, which keeps the graph",
            safety,
            (_rewritten(expression, inner, stack + "({0})", span.path), *imports),
        )
    if removed == ["tensor(...)"] and isinstance(expression, ast.Call) and _is_argument(inner, span, code):
        # Other callers may pass a list or an array.
        keeping, imports = spell(code, span.path, "torch.as_tensor")
        if all(keyword.arg in ("dtype", "device") for keyword in expression.keywords):
            rename = Replace(Span.of(span.path, expression.func), keeping)
            return Fix(f"Use `{keeping}`, which keeps the graph", safety, (rename, *imports))
    title = " and ".join(f"`{name}`" for name in removed if name not in (".cpu()", ".clone()"))
    return Fix(f"Remove {title}", safety, (_rewritten(expression, inner, "{0}", span.path),))


def _is_argument(inner: ast.expr, span: Span, code: Code) -> bool:
    function = next((node for node in code.ancestry(span) if isinstance(node, ast.FunctionDef)), None)
    return function is not None and any(each.arg == getattr(inner, "id", None) for each in function.args.args)


def _holds_several(cause: Cause, inner: ast.expr) -> bool:
    is_written_out = isinstance(inner, (ast.List, ast.Tuple, ast.ListComp))
    return is_written_out or cause.outermost.arithmetic is Arithmetic.COLLECTION or len(cause.outermost.edges) > 1


def _rewritten(wrapper: ast.expr, inner: ast.expr, template: str, path: str) -> Reshape:
    """The rewrite that replaces a wrapper, and keeps the type and device that it asked for."""
    keywords = wrapper.keywords if isinstance(wrapper, ast.Call) else []
    asked = [keyword for keyword in keywords if keyword.arg in ("dtype", "device")]
    conversion = ", ".join(f"{keyword.arg}={{{number}}}" for number, keyword in enumerate(asked, 1))
    parts = tuple(Span.of(path, part) for part in (inner, *(keyword.value for keyword in asked)))
    return Reshape(Span.of(path, wrapper), f"{template}.to({conversion})" if asked else template, parts)


def _leaves_tensors(cause: Cause, outer: Span, inner: Span) -> bool:
    """Returns whether the path holds only tensors once the wrappers are gone.

    An array or a list on it would be handed a tensor, or hand one on.
    """

    def is_foreign(node: Node) -> bool:
        is_stripped = outer.contains(node.span) and not inner.contains(node.span)
        return node.operation.partition(".")[0] in _FOREIGN and (node.cut in (None, Cut.TO_PYTHON)) and not is_stripped

    return not any(map(is_foreign, cause.path))

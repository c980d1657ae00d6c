"""As much of a predicted tensor's shape as its text makes evident."""

from __future__ import annotations

from collections.abc import Callable
from itertools import zip_longest
from typing import Any, NamedTuple

from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.operands import constant, operand

_DEEPEST = 24
_CONVERSIONS = "float double half long to type type_as cuda cpu clone contiguous detach"
_ELEMENTWISE = "neg abs square pow sqrt exp log sin cos clamp relu leaky_relu elu gelu silu softplus sigmoid tanh"
_SAME_SHAPE = frozenset(f"{_CONVERSIONS} {_ELEMENTWISE} softmax log_softmax dropout batch_norm layer_norm".split())
_BROADCASTING = frozenset(("add", "sub", "mul", "div", "gt", "ge", "lt", "le", "eq", "ne"))


class Shape(NamedTuple):
    sizes: tuple[int | None, ...]
    """None is a size that is not known."""
    is_open: bool = False
    """More axes may come before these."""

    def __str__(self) -> str:
        sizes = [*["..."] * self.is_open, *("N" if size is None else str(size) for size in self.sizes)]
        return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"


def shape_of(node: Node | None, depth: int = _DEEPEST) -> Shape | None:
    if node is None or node.operator is None or depth < 0:
        return None
    name = node.operator
    if isinstance(sizes := constant(node, "size"), tuple):
        return Shape(sizes)
    if name in ("arange", "linspace"):
        return Shape((None,))
    if name in _BROADCASTING:
        return _broadcast(node, depth)
    given = shape_of(operand(node, 0), depth - 1)
    if name == "linear" and isinstance(width := constant(node, "out_features"), int):
        return Shape((*given.sizes[:-1], width), given.is_open) if given else Shape((width,), is_open=True)
    if name == "flatten":
        return (
            {None: Shape((None,)), 1: Shape((None, None))}.get(_argument(node, "start_dim"))
            if _is_plain(node)
            else None
        )
    if given is None or name in _SAME_SHAPE:
        return given
    return _TRANSFORMS[name](node, given) if name in _TRANSFORMS else None


def _is_plain(node: Node) -> bool:
    return node.applied is None and constant(node, "end_dim") in (None, -1)


def _argument(node: Node, name: str) -> Any:
    return constant(node, name, 1)


def _broadcast(node: Node, depth: int) -> Shape | None:
    shapes = [shape_of(edge.source, (depth - 1) // 2) for edge in node.edges]
    known = [shape for shape in shapes if shape]
    if len(known) == len(shapes) == 1 and any(isinstance(value, (int, float)) for _, value in node.constants):
        return known[0]
    if len(known) != 2 or any(shape.is_open for shape in known):
        return None
    pairs = zip_longest(*(reversed(shape.sizes) for shape in known), fillvalue=1)
    return Shape(tuple(other if one == 1 or (one is None and other != 1) else one for one, other in pairs)[::-1])


def _axis(axis: object, shape: Shape, extra: int = 0) -> int | None:
    """An open shape's axes can be counted only from the end."""
    rank = len(shape.sizes) + extra
    return axis % rank if isinstance(axis, int) and -rank <= axis < (0 if shape.is_open else rank) else None


def _unsqueeze(node: Node, shape: Shape) -> Shape | None:
    axis = _axis(_argument(node, "dim"), shape, extra=1)
    return None if axis is None else shape._replace(sizes=(*shape.sizes[:axis], 1, *shape.sizes[axis:]))


def _reduce(node: Node, shape: Shape) -> Shape | None:
    axis = _axis(_argument(node, "dim"), shape)
    if axis is None or (node.operator == "squeeze" and shape.sizes[axis] != 1):
        return None
    kept = (1,) if constant(node, "keepdim", 2) else ()
    return shape._replace(sizes=(*shape.sizes[:axis], *kept, *shape.sizes[axis + 1 :]))


def _index(node: Node, shape: Shape) -> Shape | None:
    keys, rest = constant(node, "index"), list(shape.sizes)
    sizes: list[int | None] = []
    for key in keys if isinstance(keys, tuple) and not shape.is_open else [None]:
        if key == "new":
            sizes.append(1)
        elif rest and isinstance(key, slice):
            size = rest.pop(0)
            sizes.append(size if key == slice(None) else 1 if key.stop == (key.start or 0) + 1 else None)
        elif rest and type(key) is int:
            del rest[0]
        else:
            return None
    return Shape((*sizes, *rest))


_TRANSFORMS: dict[str, Callable[[Node, Shape], Shape | None]] = {
    "unsqueeze": _unsqueeze,
    "getitem": _index,
    **dict.fromkeys(("sum", "mean", "prod", "amax", "squeeze"), _reduce),
}

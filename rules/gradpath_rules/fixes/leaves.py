"""Making a tensor the leaf that it was meant to be."""

from __future__ import annotations

import ast

from gradpath_rules.diagnostic import Fix, Safety
from gradpath_rules.flow.nodes import Node, Origin
from gradpath_rules.rewrites import Replace, Reshape
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def original_leaf(tensor: Node) -> Node | None:
    """The leaf that the tensor is a scaled or converted copy of, if that has no name of its own."""
    node = tensor
    while node.origin is Origin.COMPUTED:
        sources = [edge.source for edge in node.edges if edge.source.requires_grad]
        if len(sources) != 1:
            return None
        node = sources[0]
    is_nameless = tensor.span.contains(node.span) or (node.name == tensor.name and node.layer is None)
    return node if node.origin is Origin.LEAF and is_nameless else None


def make_leaf(tensor: Node, code: Code) -> Fix | None:
    leaf, span = original_leaf(tensor), tensor.span
    if leaf is None or code.expression(span) is None:
        return None
    call = code.expression(leaf.span)
    if leaf.operation == "Parameter" and span.contains(leaf.span) and isinstance(call, ast.Call) and call.args:
        before = code.text(span.up_to(leaf.span))
        after = code.text(leaf.span.at_end.through(span))
        value = code.text(Span.of(span.path, call.args[0]))
        value = value if isinstance(call.args[0], (ast.Call, ast.Name, ast.Attribute)) else f"({value})"
        text = f"{code.text(Span.of(span.path, call.func))}({before}{value}{after})"
        return Fix("Make the Parameter last", Safety.UNSAFE, (Replace(span, text),))
    return restart_graph(span)


def restart_graph(span: Span) -> Fix:
    return Fix("Make the result a leaf", Safety.UNSAFE, (Reshape.around(span, "{0}.detach().requires_grad_()"),))

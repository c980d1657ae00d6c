"""What becomes of a tensor after an operation on it was thrown away."""

from __future__ import annotations

import ast

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import UnusedResult
from gradpath_rules.flow.nodes import Node
from gradpath_rules.liveness import possible_reads
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


def later_users(event: UnusedResult, graph: FlowGraph) -> list[Node]:
    """The operations that take the unchanged tensor."""
    if not event.source.span.line:
        return []
    users = [node for node in graph.nodes if any(edge.source is event.source for edge in node.edges)]
    discarded = next((node.time for node in users if node.span == event.span), event.time)
    return [node for node in users if node.time > discarded and node.span != event.span]


def later_takers(event: UnusedResult, graph: FlowGraph, code: Code) -> list[Node]:
    """The operations of torch in the calls that are handed the variable. It works for a batch, which has no node."""
    path, statement = event.span.path, code.statement(event.span)
    subject = code.expression(event.subject) if event.subject else None
    if statement is None or not isinstance(subject, ast.Name):
        return []
    reads = (each for each in possible_reads(code, path, statement, subject.id) if isinstance(each, ast.Name))
    parents = (code.ancestry(Span.of(path, each))[1] for each in reads)
    places = {Span.of(path, each) for each in parents if isinstance(each, (ast.Call, ast.BinOp))}
    made = (node for node in graph.nodes if node.span in places or not places.isdisjoint(node.moment.calls))
    return [node for node in made if is_torchs(node)]


def is_torchs(node: Node) -> bool:
    """Returns whether an operator, a layer or a loss made it."""
    return bool(node.operator or node.applied or any(edge.is_target for edge in node.edges))

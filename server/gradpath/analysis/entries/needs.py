"""Which code a quick run shows to need a synthetic caller, one that builds its submodules and runs what it inherits."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from gradpath.analysis.python.classes.ancestry import Ancestry
from gradpath.analysis.state.values import Class
from gradpath.source.lexical import bare_code
from gradpath.source.skimming import lines_of
from gradpath_rules import guesses
from gradpath_rules.flow.events import Output, Write
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Cut, Fact, Origin
from gradpath_rules.queries.reach import Reach, Through


def inherits_its_wiring(ancestry: Ancestry) -> bool:
    """Returns whether a base of the project trains the class, or calls the methods in which it builds layers."""
    own, *bases = ancestry.classes
    if not bases:
        return False
    methods = [each for each in own.node.body if isinstance(each, ast.FunctionDef)]
    hooks = (each for each in methods if each.name not in ("__init__", "forward"))
    has_both = {"__init__", "forward"} <= {each.name for each in methods}
    if ancestry.is_module and not has_both and any(guesses.BUILDS_LAYER.search(_text(own, each)) for each in hooks):
        return True
    if ancestry.is_module and "__init__" not in {each.name for each in methods} and ".detach(" in _text(own, own.node):
        return True
    return any(base.scope.source.mentions("backward(") and _runs_a_step(_text(base, base.node)) for base in bases)


def _runs_a_step(text: str) -> bool:
    return "backward(" in text and all(call in bare_code(text) for call in ("backward(", "step("))


def _text(cls: Class, node: ast.stmt) -> str:
    return lines_of(node, cls.scope.source)


def turns_on_submodules(graphs: Iterable[FlowGraph]) -> bool:
    """Returns whether a verdict on some result depends on what is inside a submodule."""
    return any(graph.has(Output) and (_detaches_for_good(graph) or _overwrites_a_result(graph)) for graph in graphs)


def _detaches_for_good(graph: FlowGraph) -> bool:
    if not any(node.cut is Cut.DETACH for node in graph.nodes):
        return False
    reach, roots = graph.ask(Reach), [output.root for output in graph.all(Output)]
    behind, fed = reach.through(Through.INTENT | Through.TARGET_NAME), reach.fed_by(roots)
    return any(behind[root] & ~fed for root in roots)


def _overwrites_a_result(graph: FlowGraph) -> bool:
    written = (node for write in graph.all(Write) if write.with_grad for node in write.overwritten)
    sources = (edge.source for node in written if node.origin is Origin.UNKNOWN for edge in node.edges)
    return any(source.origin is Origin.LEAF and source.requires_grad is Fact.MAY for source in sources)

"""Evidence that a cut does harm. A cut without any is not a fault."""

from __future__ import annotations

from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.queries.reach import Reach
from gradpath_rules.queries.witnesses.dead_terms import dead_terms
from gradpath_rules.queries.witnesses.evidence import Witness
from gradpath_rules.queries.witnesses.freezes import frozen_for_good
from gradpath_rules.queries.witnesses.graphless import graphless_losses
from gradpath_rules.queries.witnesses.starvation import starved_layers, starved_trainables


def witnesses(graph: FlowGraph) -> list[Witness]:
    """Gravest first."""
    reach = graph.ask(Reach)
    if not reach.obstacles:
        return []
    found = [
        *graphless_losses(graph, reach),
        *starved_trainables(graph, reach),
        *frozen_for_good(graph, reach),
        *starved_layers(graph, reach),
        *dead_terms(graph, reach),
    ]
    return sorted(found, key=lambda witness: (witness.is_presumed, witness.harm.value))

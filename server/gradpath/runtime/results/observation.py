"""A run's flow graph, with the measurements that only a run can add."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from gradpath.runtime.probe.records import Description
from gradpath_rules.flow.events import Backward
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Layer, Node
from gradpath_rules.span import Span


@dataclass
class Variable:
    """One place where a name is assigned, and every tensor that it was given there."""

    name: str
    span: Span
    description: Description
    nodes: list[Node] = field(default_factory=list)


class Parameter(NamedTuple):
    description: Description
    frozen: Node | None
    """It is set if the parameter was frozen when last looked at."""


@dataclass
class Observation:
    graph: FlowGraph
    variables: dict[Span, Variable] = field(default_factory=dict)
    parameters: dict[Node, Parameter] = field(default_factory=dict)
    layers: list[Layer] = field(default_factory=list)
    inside_library: dict[Node, tuple[str, int]] = field(default_factory=dict)
    """The file and line of each cut that an installed library made."""
    functions: set[Node] = field(default_factory=set)
    """The results of custom autograd Functions, whose `backward` may give no gradient."""
    start: int = 0
    """What came before this time only set the stage for the function that was asked for."""
    last_backward: int = 0
    """When the last backward call returned."""
    was_cut_short: bool = False
    gaps: list[Span] = field(default_factory=list)
    """Where the probe failed to follow an operation."""
    failed_in: Backward | None = None
    """The backward call whose error ended the program."""
    failure: list[Span] = field(default_factory=list)
    """The user's frames when the program failed, outermost first."""

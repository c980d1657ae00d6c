"""The mode that a model is in when something happens."""

from __future__ import annotations

from collections.abc import Collection

from gradpath_rules.flow.events import Event, ModeSet
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.moment import compatible
from gradpath_rules.flow.nodes import Layer, Node


def is_evaluating(graph: FlowGraph, models: Collection[Layer | Node], event: Event) -> bool:
    """Returns whether the last mode that any of the models was given before the event is surely `eval()`."""
    own = (each for each in reversed(graph.all(ModeSet)) if (each.layer or each.weights) in models)
    earlier = (each for each in own if each.time < event.time)
    last = next((each for each in earlier if compatible(each.moment.guard, event.moment.guard)), None)
    return last is not None and last.trains is False and last.happens_whenever(event)

"""The plain data that the picture of a run is drawn from. A run's result has this shape, whatever launched the run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from gradpath.source import SourceFile
from gradpath_rules.diagnostic import Diagnostic
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.gradient_states import Gradient
from gradpath_rules.span import Span


class ObservedTensor(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def span(self) -> Span: ...
    @property
    def node(self) -> Node: ...
    @property
    def gradient(self) -> Gradient: ...


class ObservedRun(Protocol):
    @property
    def graph(self) -> FlowGraph: ...
    @property
    def tensors(self) -> Sequence[ObservedTensor]: ...
    @property
    def parameters(self) -> Sequence[ObservedTensor]: ...
    @property
    def diagnostics(self) -> Sequence[Diagnostic]: ...
    @property
    def summary(self) -> str: ...
    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def sources(self) -> Mapping[str, SourceFile]: ...

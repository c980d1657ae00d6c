"""The file that is checked, the others that it leads to, and what a result therefore rests on."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Any

from gradpath.analysis.state.values import Scope
from gradpath.analysis.state.world import World
from gradpath.project import Project
from gradpath.source import SourceFile
from gradpath.source.file import Content
from gradpath.source.skimming import Readable


@dataclass(slots=True)
class Basis:
    """All that a result rests on, besides the entry's own text. It only grows, so it is safe to share."""

    names: set[str] = field(default_factory=set)
    """The top-level names of the entry's file."""
    files: dict[str, Content | None] = field(default_factory=dict)
    """Their text is kept, and not their trees, which a remembered result would keep alive."""
    imports: dict[tuple[str, int, str], str | None] = field(default_factory=dict)
    uses_environment: bool = False


class Files:
    def __init__(self, source: SourceFile, project: Project, world: World | None = None) -> None:
        self.source = source
        self.project = project
        self.world = world
        self.watched: SourceFile | None = None
        """Another file that is run from its whole tree, since someone waits for its very nodes."""
        self.globals = Scope(source, None)
        self.basis = Basis()
        self.lazy: dict[Any, Any] = {}
        """What was evaluated on demand: imported names, class members, ancestry."""

    def tree_of(self, source: Readable) -> ast.Module:
        """Another file's tree has no function bodies: ask `body_of` for those."""
        if source is self.source:
            return self.source.tree
        return self.watched.tree if self.watched and source is self.watched else source.declarations

    def body_of(self, node: ast.FunctionDef | ast.AsyncFunctionDef, source: Readable) -> list[ast.stmt]:
        return node.body if source in (self.source, self.watched) else source.body_of(node)

"""Finds out what the user calls each value, without tracing or rewriting their code.

Between two operations, the frames that have moved on or returned have finished their statements, so the names that
those statements assign can be read. A frame that is held keeps its locals after it returns.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType

import torch

from .scopes import Scopes, Target
from .sites import Frames, Site

Bind = Callable[[object, str, Target], None]
"""Takes a value, the path of a file, and the name in it."""


class _Visit:
    def __init__(self, frame: FrameType, site: Site, scopes: Scopes) -> None:
        self.frame = frame
        self.scope = scopes.of(frame.f_code)
        self.statement = self.scope.by_line.get(site.line)
        self.line = site.line
        self.unseen = self.scope.assigned_once


class Names:
    def __init__(self, bind: Bind) -> None:
        self._bind = bind
        self._scopes = Scopes()
        self._visits: list[_Visit] = []

    def advance(self, stack: Frames) -> None:
        """Call it before each operation, with the stack that is about to perform it."""
        visits, shared = self._visits, 0
        while shared < min(len(visits), len(stack)) and visits[shared].frame is stack[shared][0]:
            shared += 1
        while len(visits) > shared:
            self._settle(visits.pop())
        if shared and (line := stack[shared - 1][1].line) != (visit := visits[-1]).line:
            statement = visit.scope.by_line.get(line)
            if statement is None or statement is not visit.statement:
                self._settle(visit)
            visit.line, visit.statement = line, statement
        for frame, site in stack[shared:]:
            visits.append(_Visit(frame, site, self._scopes))
            self._read(frame, visits[-1].scope.arguments)

    def abandon(self, failed: set[FrameType]) -> None:
        """An exception passed through these frames, so the statements that they were in may have assigned nothing."""
        for visit in self._visits:
            if visit.frame in failed and visit.scope.by_line.get(visit.frame.f_lineno or 0) is visit.statement:
                visit.statement = None

    def release(self) -> None:
        self._visits.clear()

    def frames(self) -> list[FrameType]:
        return [visit.frame for visit in self._visits]

    def _settle(self, visit: _Visit) -> None:
        assigned = visit.statement or []
        unseen = [target for target in visit.unseen if target not in assigned]
        self._read(visit.frame, assigned)
        visit.unseen = self._read(visit.frame, unseen)

    def _read(self, frame: FrameType, targets: list[Target]) -> list[Target]:
        """Returns the targets that have no value yet."""
        if not targets:
            return targets
        variables, unbound = frame.f_locals, []
        for target in targets:
            root, *attributes = target.name.split(".")
            if root not in variables and not attributes:
                unbound.append(target)
                continue
            value = variables[root] if root in variables else frame.f_globals.get(root)
            for attribute in attributes:
                value = _stored_attribute(value, attribute)
            self._bind(value, frame.f_code.co_filename, target)
        return unbound


def _stored_attribute(owner: object, name: str) -> object:
    """Never runs a property or a `__getattr__`, which could change what the program does."""
    try:
        stored = object.__getattribute__(owner, "__dict__")
    except AttributeError:
        return None
    if name not in stored and issubclass(type(owner), torch.nn.Module):
        for registry in ("_parameters", "_buffers", "_modules"):
            if name in stored.get(registry, ()):
                return stored[registry][name]
    return stored.get(name)

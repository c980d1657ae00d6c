"""What a rule is made of."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from textwrap import dedent

from gradpath_rules.diagnostic import Fix, Related, Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code


@dataclass(frozen=True)
class Finding:
    span: Span
    message: str
    severity: Severity = Severity.WARNING
    related: tuple[Related, ...] = ()
    fixes: Sequence[Fix | None] = ()
    """The best comes first. None stands for a fix that does not suit the code as it is written, and is dropped."""
    calls: tuple[Span, ...] = ()
    is_presumed: bool = False
    """It holds if the code is trained as a synthetic caller trains it, and a real caller may overrule it."""
    victims: tuple[str, ...] = ()
    """The names of the modules and parameters that are harmed."""
    repair: str | None = None
    """What to do, where no fix can do it."""
    assumed_method: str | None = None
    """The method that it takes to be torch's, though the receiver is not known to be a tensor."""
    is_about_loose_tensors: bool = False
    """No layer, optimizer or update is concerned. At a notebook's top level, that is someone trying autograd out."""


@dataclass(frozen=True)
class Example:
    """One program as a diff: `-` lines belong to the faulty version, `+` lines to the repaired one."""

    diff: str
    fails_with: str | None
    """Part of the error that the faulty version ends with, its type included. None if it is harmless."""

    @property
    def bad(self) -> str:
        return self._without("+")

    @property
    def good(self) -> str:
        return self._without("-")

    def _without(self, mark: str) -> str:
        lines = self.diff.strip("\n").splitlines()
        return "".join(f"{line[2:]}\n" for line in lines if not line.startswith(mark))


@dataclass(frozen=True)
class Rule:
    code: str
    name: str
    summary: str
    explanation: str
    """Markdown: the harm, when the rule stays silent, and what its fixes do."""
    example: Example | None = None
    check: Callable[[FlowGraph, Code], Iterable[Finding]] | None = None
    """It is None for what only a run can show, and for the notices about gradpath itself or a file's syntax."""
    check_run: Callable[[FlowGraph, Code], Iterable[Finding]] | None = None
    """It judges what a run has measured, and takes the place of `check` there."""

    @property
    def page(self) -> str:
        """The rule's documentation, as Markdown."""
        parts = [f"# {self.code} {self.name}", self.summary, dedent(self.explanation).strip()]
        if self.example:
            diff = self.example.diff.strip("\n")
            parts += ["## Example", f"```diff\n{diff}\n```"]
        return "\n\n".join(parts) + "\n"

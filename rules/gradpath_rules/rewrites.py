"""The kinds of source change that a fix is made of. Plain data: `edits.py` turns them into text."""

from __future__ import annotations

from dataclasses import dataclass

from gradpath_rules.span import Span


@dataclass(frozen=True)
class Rewrite:
    span: Span


@dataclass(frozen=True)
class Replace(Rewrite):
    """Put `text` in place of the span, verbatim. An empty span inserts."""

    text: str


@dataclass(frozen=True)
class Reshape(Rewrite):
    """Rebuild the expression at the span from a template, such as `{0}`, `{0}.clone()` or `torch.stack({0})`.

    Each `{n}` is the expression at `parts[n]`, which lies inside the span and keeps its comments and layout.
    Parentheses are added where precedence or a line break needs them, inside the template and around it.
    """

    template: str
    parts: tuple[Span, ...]

    @classmethod
    def around(cls, span: Span, template: str) -> Reshape:
        """A reshape with the whole expression as `{0}`."""
        return cls(span, template, (span,))


@dataclass(frozen=True)
class RenameAttribute(Rewrite):
    """Rename the last attribute of the attribute access, or of the method call, at the span."""

    name: str
    call: bool = False
    """Whether to call the attribute too: `x.data` becomes `x.detach()`."""


@dataclass(frozen=True)
class SetKeyword(Rewrite):
    """Set a keyword argument of the call at the span, or remove it if `value` is None."""

    keyword: str
    value: str | None


@dataclass(frozen=True)
class InsertStatement(Rewrite):
    """Insert statements next to the statement at the span, in its block. Nested lines are indented by tabs."""

    text: str
    after: bool


@dataclass(frozen=True)
class DeleteStatement(Rewrite):
    """Delete the statement at the span. Its comments stay, and an emptied block gets `pass`."""


@dataclass(frozen=True)
class MoveStatements(Rewrite):
    """Move the consecutive statements at the span, with their comments, next to the statement at `anchor`."""

    anchor: Span
    after: bool


@dataclass(frozen=True)
class UnwrapBlock(Rewrite):
    """Replace the `with` statement at the span by its body."""


@dataclass(frozen=True)
class DeleteDecorator(Rewrite):
    """Delete the decorator whose expression is at the span."""

"""Parsing a file as a row of top-level pieces, so that an edit parses only the pieces that it touches.

Nodes are never changed once made: a node shared by two versions has the same text and position in both.
"""

from __future__ import annotations

import ast
import sys
from bisect import bisect_left
from collections.abc import Container, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from gradpath.source.fragments import MOST_PROBLEMS, BeyondRecoveryError, SyntaxProblem, first_line_of, parse_fragment
from gradpath.source.lines import common_length
from gradpath.source.logical_lines import logical_lines, statements
from gradpath.source.recovery import Recovery
from gradpath.source.stubs import may_change_strings, restore, untouched_methods, with_stubs


class Piece(NamedTuple):
    """Top-level statements that start a line, and run until the next piece."""

    start: int
    """The first line, as an index into the file's lines."""
    body: list[ast.stmt]
    problems: tuple[SyntaxProblem, ...] = ()
    rebuilt: frozenset[ast.stmt] = frozenset()
    """The blocks in it that Python's parser has not accepted whole."""


def parse_range(lines: Sequence[str], start: int, stop: int, interactive: bool) -> list[Piece]:
    """The pieces of a range of `lines`, which end in a line feed alone.

    Magics and shell lines are no error where `interactive`.
    """
    pieces = _parse_valid(lines, start, stop)
    return pieces if isinstance(pieces, list) else list(_recover(lines, start, stop, interactive, pieces))


def reparse(lines: Sequence[str], old_lines: Sequence[str], old: list[Piece], interactive: bool) -> list[Piece]:
    """The result of `parse_range` for the whole of `lines`, reusing the pieces of an earlier version."""
    same_start = common_length(lines, old_lines)
    same_end = min(common_length(lines[::-1], old_lines[::-1]), min(len(lines), len(old_lines)) - same_start)
    # The lines after an added or removed one have all moved, and so have their nodes' positions.
    changed = range(same_start, len(old_lines) - same_end if len(lines) == len(old_lines) else sys.maxsize)
    edited = chain(lines[same_start : len(lines) - same_end], old_lines[same_start : len(old_lines) - same_end])
    if not interactive and not may_change_strings(edited) and (spared := _spared_methods(old, old_lines, changed)):
        pieces = _reparse(with_stubs(lines, spared), changed, old, interactive)
        nodes = (node for piece in pieces for node in piece.body)
        if restore(nodes, (problem for piece in pieces for problem in piece.problems), spared):
            return pieces
    return _reparse(lines, changed, old, interactive)


def _spared_methods(old: list[Piece], old_lines: Sequence[str], changed: range) -> list[ast.FunctionDef]:
    piece = next((each for each in reversed(old) if each.start < changed.start), None)
    if piece is None or len(piece.body) != 1 or not isinstance(piece.body[0], ast.ClassDef):
        return []
    return list(untouched_methods(piece.body[0], old_lines, piece.rebuilt, changed))


def _reparse(lines: Sequence[str], changed: range, old: list[Piece], interactive: bool) -> list[Piece]:
    starts = [piece.start for piece in old]
    # The edited line may have become part of the piece before it, and may close what a broken piece left open.
    first = max(bisect_left(starts, changed.start) - 1, 0)
    first = next((index for index, piece in enumerate(old[:first]) if piece.problems), first)
    while first and (old[first].problems or lines[starts[first]][:1] in " \t\f"):
        first -= 1
    start = starts[first] if first else 0
    kept = max(bisect_left(starts, changed.stop), first)
    resumable = {starts[i]: i for i in range(kept, len(old)) if _stands_alone(old[i], lines)}

    stop = next(iter(resumable), len(lines))
    pieces = _parse_valid(lines, start, stop)
    if not isinstance(pieces, list):
        problem, pieces, stop = pieces, [], len(lines)
        for piece in _recover(lines, start, len(lines), interactive, problem, resumable):
            if piece.start in resumable:
                stop = piece.start
                break
            pieces.append(piece)
    return old[:first] + pieces + old[resumable.get(stop, len(old)) :]


def _stands_alone(piece: Piece, lines: Sequence[str]) -> bool:
    """Returns whether the piece means the same whatever valid statement precedes it."""
    return not piece.problems and lines[piece.start][:1] not in " \t\f"


def _parse_valid(lines: Sequence[str], start: int, stop: int) -> list[Piece] | SyntaxProblem:
    body = parse_fragment("".join(lines[start:stop]), start + 1)
    if not isinstance(body, list):
        return body
    pieces: list[Piece] = []
    for node in body:
        decorators = getattr(node, "decorator_list", None)
        index = first_line_of(node) - 1
        if pieces and (node.col_offset or (decorators and not lines[index].startswith("@"))):
            pieces[-1].body.append(node)
        else:
            pieces.append(Piece(index, [node]))
    return pieces


def _recover(
    lines: Sequence[str], start: int, stop: int, interactive: bool, problem: SyntaxProblem, known: Container[int] = ()
) -> Iterator[Piece]:
    """It ends with an empty piece if it comes to a statement that starts on one of the `known` lines."""
    was_indented = interactive  # IPython removes a cell's leading indentation.
    count = 0
    for clauses in statements(logical_lines(lines, start, stop), known):
        recovery, line = Recovery(lines, interactive, problem.line), clauses[0].header
        if line.start in known:
            yield Piece(line.start, [])
            return
        body = recovery.statement(clauses)
        if line.indent and not was_indented and not recovery.problems:
            recovery.problems.append(SyntaxProblem(line.start + 1, 0, "unexpected indent"))
        was_indented = line.indent > 0
        if (count := count + len(recovery.problems)) > MOST_PROBLEMS:
            raise BeyondRecoveryError
        yield Piece(line.start, body, tuple(recovery.problems), frozenset(recovery.rebuilt))

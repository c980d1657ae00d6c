"""Building a tree from broken code, statement by statement, so that one error hides nothing else."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from gradpath.source import ipython
from gradpath.source.fragments import MOST_PROBLEMS, BeyondRecoveryError, SyntaxProblem, Unparsed, parse_fragment
from gradpath.source.lines import byte_length
from gradpath.source.logical_lines import Clause, LogicalLine, Statement, statements
from gradpath.source.respelling import respellings

UNKNOWN_CONDITION = "__unparsed__"
"""The unbound name that stands for the test of a block whose header is beyond repair."""

_DEEPEST_BLOCK = 100  # Python's own limit.
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_DEFINITION = re.compile(r"\s*(?:async\s+)?(def|class)\s+([^\W\d]\w*)")
_PARAMETER = re.compile(r"[(,]\s*\**([^\W\d]\w*)")
_AS_IF = {"elif": "if  ", "else": "if 1", "finally": "if 1   "}

Located = TypeVar("Located", bound=ast.stmt | ast.expr)


class Recovery:
    """A parser that takes statements as far as they can be parsed, and gathers what was wrong with them."""

    def __init__(self, lines: Sequence[str], interactive: bool, suspect_line: int) -> None:
        """`suspect_line` is where Python found an error. It saves time, and changes no result."""
        self._suspect_line = suspect_line
        self._lines = lines
        self._interactive = interactive
        self._tolerated = 0
        self.problems: list[SyntaxProblem] = []
        self.rebuilt: set[ast.stmt] = set()
        """The blocks that were put together from their lines."""

    def statement(self, clauses: Statement, depth: int = 0) -> list[ast.stmt]:
        first, last = clauses[0].header, (clauses[-1].body or [clauses[-1].header])[-1]
        text = "".join(self._lines[first.start : last.stop])
        # A parse that fails is slow, and each block round the error would repeat it.
        parsed = None if first.start < self._suspect_line <= last.stop else _parse_indented(text, first)
        if isinstance(parsed, list):
            return parsed
        explained = len(self.problems) + self._tolerated
        nodes: list[ast.stmt]
        nodes = self._assemble(clauses, depth) if depth < _DEEPEST_BLOCK else [self._unparsed(first, last)]
        if explained == len(self.problems) + self._tolerated:
            parsed = parsed or _parse_indented(text, first)
            if isinstance(parsed, list):
                return parsed
            self._report(parsed, first, last)
        return nodes

    def _block(self, lines: Iterable[LogicalLine], depth: int) -> list[ast.stmt]:
        return [node for clauses in statements(lines) for node in self.statement(clauses, depth + 1)]

    def _assemble(self, clauses: Statement, depth: int) -> list[ast.stmt]:
        nodes: list[ast.stmt] = []
        decorators: list[ast.expr] = []
        owner: ast.stmt | None = None
        chains: list[list[ast.stmt]] = []
        for clause in clauses:
            header = clause.header
            parsed = self._line(header)
            if header.keyword == "@" and parsed and isinstance(parsed[0], ast.FunctionDef):
                decorators += parsed[0].decorator_list
                continue
            if not header.opens_block:
                nodes += [self._unparsed(header, header)] if parsed is None else parsed
                continue
            if not parsed:
                nodes.append(self._unparsed(header, header))
            node = parsed[0] if parsed else self._placeholder_for(header)
            self._fill(node, clause, depth)
            self.rebuilt.add(node)
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
                node.decorator_list = decorators
            if not (owner and _attach(owner, header.keyword, node)):
                if header.keyword in ("else", "finally") and isinstance(node, ast.If):
                    node.test = self._locate(ast.Name(UNKNOWN_CONDITION, ast.Load()), header, header)
                nodes.append(node)
                chains.append([])
                owner = node
            elif header.keyword == "elif":
                owner = node
            chains[-1].append(node)
        for *earlier, last in chains:  # A statement ends where its last clause does.
            for link in earlier:
                link.end_lineno, link.end_col_offset = last.end_lineno, last.end_col_offset
        return nodes

    def _line(self, line: LogicalLine) -> list[ast.stmt] | None:
        """Parses one logical line on its own. A header comes back with a placeholder for its body."""
        parsed = _parse_alone(ipython.without_timer(line.code) if self._interactive else line.code, line)
        magic = ipython.magic_kind(line.code)
        if isinstance(parsed, list):
            self._tolerated += magic is not None
            return parsed
        if magic and self._interactive:
            self._tolerated += 1
        else:
            self._report(parsed, line, line)
        if magic:
            return [self._locate(ast.Pass(), line, line)] if magic is ipython.Magic.COMMAND else None
        attempts = (_parse_alone(code, line) for code in respellings(line.code, line.opens_block))
        return next((attempt for attempt in attempts if isinstance(attempt, list)), None)

    def _fill(self, node: ast.stmt, clause: Clause, depth: int) -> None:
        """Give the node of a header its real body."""
        header = clause.header
        self._end_at(node, (clause.body or [header])[-1])
        if isinstance(node, ast.Match):
            node.cases = [self._case(each[0], depth) for each in statements(clause.body)]
            return
        holder = node.handlers[0] if isinstance(node, ast.Try) and node.handlers else node
        body = [each for each in getattr(holder, "body", []) if each.lineno <= header.stop]
        body += self._block(clause.body, depth)
        vars(holder)["body"] = body or [self._locate(ast.Pass(), header, header)]
        holder.end_lineno, holder.end_col_offset = node.end_lineno, node.end_col_offset
        if isinstance(node, ast.Try):
            node.finalbody = []
            if node.handlers:
                node.lineno, node.body = header.start + 1, [self._locate(ast.Pass(), header, header)]

    def _case(self, clause: Clause, depth: int) -> ast.match_case:
        header = clause.header
        parsed = parse_fragment(f"match 0:\n{_with_body(header.code)}", header.start)
        if isinstance(parsed, list) and isinstance(parsed[0], ast.Match):
            case = parsed[0].cases[0]
            case.body = self._block(clause.body, depth) or [self._locate(ast.Pass(), header, header)]
            return case
        wildcard = ast.MatchAs(lineno=header.start + 1, col_offset=0, end_lineno=header.start + 1, end_col_offset=0)
        guard = self._locate(ast.Name(UNKNOWN_CONDITION, ast.Load()), header, header)
        return ast.match_case(wildcard, guard, [self._unparsed(header, header), *self._block(clause.body, depth)])

    def _placeholder_for(self, header: LogicalLine) -> ast.stmt:
        """The nearest thing to a header that is beyond repair, so that its body is still analysed."""
        loops = header.keyword in ("for", "while")
        code = f"{'while' if loops else 'if'} {UNKNOWN_CONDITION}: pass"
        if (definition := _DEFINITION.match(header.code)) and not keyword.iskeyword(definition[2]):
            names = dict.fromkeys(name for name in _PARAMETER.findall(header.code) if not keyword.iskeyword(name))
            inside = ", ".join(names) if definition[1] == "def" else UNKNOWN_CONDITION
            code = f"{definition[1]} {definition[2]}({inside}): pass"
        parsed = parse_fragment(code, 1)
        node = parsed[0] if isinstance(parsed, list) else ast.If(ast.Name(UNKNOWN_CONDITION, ast.Load()), [], [])
        vars(node)["body"] = []
        for part in ast.walk(node):
            if isinstance(part, (ast.stmt, ast.expr, ast.arg)):
                self._start_at(part, header)
                self._end_at(part, header)
        return node

    def _unparsed(self, first: LogicalLine, last: LogicalLine) -> Unparsed:
        words = _NAME.findall("".join(self._lines[first.start : last.stop - 1]) + last.code.rpartition("\n")[2])
        node = Unparsed(frozenset(word for word in words if not keyword.iskeyword(word)))
        return self._locate(node, first, last)

    def _locate(self, node: Located, first: LogicalLine, last: LogicalLine) -> Located:
        self._start_at(node, first)
        self._end_at(node, last)
        return node

    def _start_at(self, node: ast.stmt | ast.expr | ast.arg, line: LogicalLine) -> None:
        node.lineno, node.col_offset = line.start + 1, len(_margin(line.code))

    def _end_at(self, node: ast.stmt | ast.expr | ast.arg, line: LogicalLine) -> None:
        node.end_lineno = line.start + 1 + line.code.count("\n")
        node.end_col_offset = byte_length(line.code.rpartition("\n")[2])

    def _report(self, problem: SyntaxProblem, first: LogicalLine, last: LogicalLine) -> None:
        if not first.start < problem.line <= last.stop:
            problem = problem._replace(line=first.start + 1, column=len(_margin(first.code)))
        self.problems.append(problem)
        if len(self.problems) > MOST_PROBLEMS:
            raise BeyondRecoveryError


def _attach(owner: ast.stmt, clause: str, node: ast.stmt) -> bool:
    """Make `node` the `clause` of `owner`, if it can have one."""
    if clause == "except" and isinstance(owner, ast.Try) and isinstance(node, ast.Try):
        owner.handlers += node.handlers
    elif clause == "finally" and isinstance(owner, ast.Try) and isinstance(node, ast.If):
        owner.finalbody += node.body
    elif clause == "elif" and isinstance(owner, ast.If) and not owner.orelse:
        owner.orelse = [node]
    elif clause == "else" and isinstance(owner, (ast.If, ast.For, ast.AsyncFor, ast.While, ast.Try)):
        owner.orelse += getattr(node, "body", [])
    else:
        return False
    return True


def _margin(code: str) -> str:
    return code[: len(code) - len(code.lstrip(" \t\f"))]


def _with_body(header: str) -> str:
    return f"{header}\n{_margin(header)} pass" if header.endswith(":") else header


def _parse_alone(code: str, line: LogicalLine) -> list[ast.stmt] | SyntaxProblem:
    """Parse one logical line, inside whatever scaffolding its keyword needs."""
    margin = _margin(code)
    if line.keyword == "@":
        return _parse_indented(f"{code}\n{margin}def _(): pass", line)
    if line.keyword == "match" and code.endswith(":"):
        return _parse_indented(f"{code}\n{margin} case _: pass", line)
    code = _with_body(code)
    if line.keyword == "try":
        return _parse_indented(f"{code}\n{margin}finally: pass", line)
    if line.keyword == "except":
        code = re.sub(r"^(\s*except\s*)\*", r"\1 ", code)  # The star changes nothing that the analysis reads.
        return _parse_indented(f"{margin}try: pass\n{code}", line, lines_before=1)
    if line.keyword in _AS_IF:
        code = code.replace(line.keyword, _AS_IF[line.keyword], 1)
    return _parse_indented(code, line)


def _parse_indented(text: str, line: LogicalLine, lines_before: int = 0) -> list[ast.stmt] | SyntaxProblem:
    first_line = line.start + 1 - lines_before
    if not line.indent:
        return parse_fragment(text, first_line)
    parsed = parse_fragment(f"if 1:\n{text}", first_line - 1)
    if not isinstance(parsed, list):
        return parsed
    wrapper = parsed[0]
    if len(parsed) > 1 or not isinstance(wrapper, ast.If) or wrapper.orelse:
        return SyntaxProblem(line.start + 1, 0, "unindent does not match any outer indentation level")
    return wrapper.body

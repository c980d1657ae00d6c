"""A class's own `backward`: a Function's must fit its `forward`, and a Module's is never called."""

from __future__ import annotations

import ast
import re

from gradpath.analysis.core.machine import Machine
from gradpath.analysis.core.values import (
    Class,
)
from gradpath.analysis.language.ancestry import ancestry_of
from gradpath.analysis.library.custom_functions import check_gradient_count, required_inputs
from gradpath.source import SourceFile
from gradpath_rules.flow.slips import ModuleBackward

_UPSTREAM_GRADIENT = re.compile(r"grad|^ctx$|^d_?(out|y|l)", re.IGNORECASE)
_DELEGATION = re.compile(r"ctx\.\w+\.backward\(")


def check_backward(m: Machine, cls: Class, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    ancestry = ancestry_of(m, cls)
    is_plain_module = ancestry.is_certainly_module and not ancestry.is_open
    if ancestry.is_function:
        check_gradient_count(m, cls, required_inputs(m, cls))
    elif is_plain_module and _expects_gradient(node) and not calls_backward_by_hand(m.source):
        start = m.span(node)
        header = start._replace(end_line=start.line, end_column=start.column + len("def backward"))
        m.emit(ModuleBackward, header, cls.node.name)


def calls_backward_by_hand(source: SourceFile) -> bool:
    """Whether a custom Function hands its gradient to some object's `backward`."""
    return _DELEGATION.search(source.text) is not None


def _expects_gradient(node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    return any(_UPSTREAM_GRADIENT.search(parameter.arg) for parameter in node.args.args)

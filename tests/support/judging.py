"""Asking gradpath about a program, and asking real torch."""

import contextlib
import io
import warnings

import torch

from gradpath.analysis import diagnose_file
from gradpath.check.deep_stack import DeepStack
from gradpath.check.fixing import apply_edits
from gradpath.project import Project
from gradpath_rules.diagnostic import Severity
from gradpath_rules.fixes.edits import text_edits

PATH = "/project/main.py"

_STACK = DeepStack()


def _project(text):
    project = Project(["/project"])
    project.set_buffers({PATH: text})
    return project


def diagnose(text, hints=False):
    project = _project(text)
    outcome = _STACK.submit(lambda: diagnose_file(project.read(PATH), project)).result()
    for failure in outcome.failures:
        raise failure.error
    return [each for each in outcome.diagnostics if hints or each.severity is not Severity.HINT]


def fixed(text, fix):
    read = _project(text).read
    return apply_edits(text_edits(fix.rewrites, read), read)[PATH]


def failure_of(text):
    """How the program ends on real torch: `TypeName: message`, or None."""
    torch.manual_seed(0)
    try:
        with torch.enable_grad(), warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            exec(compile(text, "<program>", "exec"), {"__name__": "__main__"})
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None

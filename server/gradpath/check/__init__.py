"""The one checking function that the command line and the language server share, and what follows from it."""

from gradpath.check.checker import FileResult, check_file
from gradpath.check.loops import Loop
from gradpath.check.reports import Place, Report
from gradpath.check.selection import select_loops, select_reports

__all__ = ["FileResult", "Loop", "Place", "Report", "check_file", "select_loops", "select_reports"]

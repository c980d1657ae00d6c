"""The abstract interpreter: source in, flow graphs and diagnostics out."""

from gradpath.analysis.driver import Outcome, diagnose_file, graphs
from gradpath.analysis.entries.results import Failure
from gradpath.analysis.state.budget import Cancelled

__all__ = ["Cancelled", "Failure", "Outcome", "diagnose_file", "graphs"]

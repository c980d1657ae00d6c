"""The abstract interpreter: source in, flow graphs and diagnostics out."""

from gradpath.analysis.driver import diagnose_file, graphs
from gradpath.analysis.entries.outcomes import Failure, Outcome
from gradpath.analysis.state.budget import Cancelled

__all__ = ["Cancelled", "Failure", "Outcome", "diagnose_file", "graphs"]

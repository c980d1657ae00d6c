"""The text of hovers and inlay hints: what the analysis says of one name, or of every cut, fault or no fault."""

from gradpath.present.hovers.cuts import CutHint, cut_hints
from gradpath.present.hovers.explanation import Explanation, explain

__all__ = ["CutHint", "Explanation", "cut_hints", "explain"]

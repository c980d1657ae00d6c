"""What the static analysis can say about one name, or about every cut, where there need be no fault."""

from gradpath.present.hovers.cuts import CutHint, cut_hints
from gradpath.present.hovers.explanation import Explanation, explain

__all__ = ["CutHint", "Explanation", "cut_hints", "explain"]

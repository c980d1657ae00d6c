"""A flow graph, predicted or observed, as one self-contained HTML page."""

from gradpath.present.picture.page import of_explanation, of_run

__all__ = ["of_explanation", "of_run"]

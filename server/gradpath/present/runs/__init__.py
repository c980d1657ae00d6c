"""A run as text: its verdict, its causes and its tables."""

from gradpath.present.runs.verdict import causes_in_brief, full, headline

__all__ = ["causes_in_brief", "full", "headline"]

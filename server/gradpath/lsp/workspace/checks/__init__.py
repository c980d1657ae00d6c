"""Keeping the reports up to date, in two tiers: one for each keystroke, and whole programs when the editor is idle."""

from gradpath.lsp.workspace.checks.checks import Checks

__all__ = ["Checks"]

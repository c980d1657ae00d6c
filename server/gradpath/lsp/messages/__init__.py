"""The messages that features build, send or parse: diagnostics, edits, progress, refreshes and commands."""

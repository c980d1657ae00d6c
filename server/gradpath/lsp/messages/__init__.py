"""The messages that features build, send or parse: diagnostics, edits, links, progress, refreshes and commands."""

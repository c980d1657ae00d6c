"""Keeping a run from changing the user's files. `guard.guard_files` is the way in. Nothing here imports torch."""

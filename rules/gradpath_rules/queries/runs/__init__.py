"""Questions about what a run has measured."""

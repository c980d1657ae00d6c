"""Backward, grad modes, checkpoints and custom Functions."""

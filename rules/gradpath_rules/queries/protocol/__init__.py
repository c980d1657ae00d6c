"""Queries about the order of events: backward, clearing, stepping, and writes to tensors."""

"""Attributes and calls of what is known only by provenance or by name: tensors, unknown objects and library names."""

"""Defining and calling functions, and what becomes of a call that is not followed."""

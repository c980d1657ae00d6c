"""The user's classes and their instances."""

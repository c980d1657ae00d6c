"""Models of built-in functions and types."""

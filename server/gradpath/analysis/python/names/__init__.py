"""Variables and imports."""

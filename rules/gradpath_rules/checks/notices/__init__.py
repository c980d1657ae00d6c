"""GP0xx: gradpath itself, syntax and runs."""

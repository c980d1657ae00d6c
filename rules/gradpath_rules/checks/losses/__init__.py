"""GP7xx: a loss that does not measure what was meant."""

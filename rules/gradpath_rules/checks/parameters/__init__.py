"""GP3xx: parameters and optimizers."""

"""GP4xx: the training step."""

"""GP1xx: results and gradients that are not what they seem."""

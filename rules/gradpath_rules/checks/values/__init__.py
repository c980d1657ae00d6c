"""GP6xx: gradients that are not finite, zero, or far too small or large."""

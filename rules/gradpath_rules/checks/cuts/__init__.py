"""GP2xx: cuts between a trainable and the loss."""

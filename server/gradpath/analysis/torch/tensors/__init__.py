"""Making tensors, operating on them and changing them."""

"""`nn.Module`: layers, containers, and the user's subclasses."""

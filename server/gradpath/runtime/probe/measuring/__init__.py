"""Reading values: finiteness, activations, updates and starting weights. The rules judge what is read here."""

"""LSP's base protocol, text synchronisation and positions, where pygls falls short."""

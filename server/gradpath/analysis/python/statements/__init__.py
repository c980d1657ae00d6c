"""Assignment and control flow."""

"""What torch and its neighbours do to gradients."""

"""What Python's syntax and built-in objects do. Nothing here imports the model of torch."""

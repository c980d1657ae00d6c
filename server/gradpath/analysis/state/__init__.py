"""What the interpreter knows at one moment. Nothing here knows what any statement or torch function does."""

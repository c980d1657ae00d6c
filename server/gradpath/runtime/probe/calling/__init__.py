"""Getting the user's file, module or function to run."""

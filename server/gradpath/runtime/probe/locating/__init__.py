"""Where in the user's code the program is, and what it calls each value."""

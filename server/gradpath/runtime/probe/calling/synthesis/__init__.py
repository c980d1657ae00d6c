"""Making up a call that fits a function, as an expression that the user can read and edit."""

"""Changes the argument lists of calls and the parameter lists of definitions."""

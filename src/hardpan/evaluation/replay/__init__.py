"""Episodes played again, to be watched."""

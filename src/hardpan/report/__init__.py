"""Import paths of release 1, kept for the programs that use them."""

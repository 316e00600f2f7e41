"""`cluster=host`: a machine that has ssh and no scheduler."""

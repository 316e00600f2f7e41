"""One policy trained by several processes, or ranks. Rank 0 leads and writes, and the others follow."""

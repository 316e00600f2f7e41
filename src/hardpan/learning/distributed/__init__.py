"""One policy trained by several processes, or ranks. Rank 0 leads and writes, and the others follow.

The ranks play different episodes, and share gradients, normalisers, advantage statistics, learning rate and
curriculum. A signal to any of them saves and stops all. `threads` and `cluster.cpus` are for each rank.
"""

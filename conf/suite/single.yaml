# One case, made of the command's own `soil=` and `terrain=`.
name: single
cases:
  single:
    soil: ${soil}
    terrain: ${terrain}

# One case, made of the command's own `soil=` and `terrain=`. The leaderboard and the report name it after them.
name: single
cases:
  single:
    soil: ${soil}
    terrain: ${terrain}

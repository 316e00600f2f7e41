policy: null
policies: null
runs: null
sweep: null
cases: null
batch: null
rubric: null
leaderboard: true

batch: null
policy: null
policies: null
cases: null
episodes: 2
variants: true
workers: auto
overwrite: false
leaderboard: true

debug_vis: false
width: 1280
fps: 20

runs: null
sweep: null
recent: 6
source: auto
threshold: 0.05
min_episodes: 200 # a share of 0.05 is then ten episodes, and not one lucky dig

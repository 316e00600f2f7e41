runs: null
sweep: null
checkpoints: latest

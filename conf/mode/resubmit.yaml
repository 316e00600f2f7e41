runs: null
sweep: null

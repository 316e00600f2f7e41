runs: null
sweep: null
text: null

resume: null
init_from: null
sweep: null
purpose: null

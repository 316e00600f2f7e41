runs: null
sweep: null
host_is_gone: false

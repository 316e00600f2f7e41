batch: null
keep: false

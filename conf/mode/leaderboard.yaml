batch: null

models: [basic, field]
measurements: null

policy: null
models: null
episodes: 16
show: null
batch: null

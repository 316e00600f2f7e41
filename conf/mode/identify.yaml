logs: null
output: null

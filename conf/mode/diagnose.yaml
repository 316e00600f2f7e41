results: null
cases: null

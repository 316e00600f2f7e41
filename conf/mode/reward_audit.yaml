policy: null
policies: null
episodes: 128
level: 100
margin: 0.1

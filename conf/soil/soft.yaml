defaults: [random, _self_]

name: soft
cohesion: [0, 30000]

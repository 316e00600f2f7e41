# Far beyond the hard cap; out of distribution.
defaults: [fixed_soil_random_hard_cap, _self_]

name: asphalt_like
cohesion: 500000

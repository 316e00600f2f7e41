# A quarter of the way from the hard cap to asphalt; out of distribution.
defaults: [fixed_soil_random_hard_cap, _self_]

name: fixed_soil_hard_interp_25
cohesion: 203750

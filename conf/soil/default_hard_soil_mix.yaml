# `random`, with the hard cap in its place in one episode of ten. The harder presets are here to be switched on.
defaults:
  - random
  - fixed_soil_random_hard_cap@mixture.fixed_soil_random_hard_cap
  - fixed_soil_hard_interp_25@mixture.fixed_soil_hard_interp_25
  - fixed_soil_hard_interp_50@mixture.fixed_soil_hard_interp_50
  - fixed_soil_hard_interp_75@mixture.fixed_soil_hard_interp_75
  - asphalt_like@mixture.asphalt_like
  - _self_

name: default_hard_soil_mix
mixture:
  fixed_soil_random_hard_cap: {probability: 0.1}
  fixed_soil_hard_interp_25: {probability: 0.0}
  fixed_soil_hard_interp_50: {probability: 0.0}
  fixed_soil_hard_interp_75: {probability: 0.0}
  asphalt_like: {probability: 0.0}

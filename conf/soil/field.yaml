# `random`, and in turn each of the grounds that a site adds to it. It needs soil_model=field.
defaults:
  - random
  - layered@mixture.layered
  - hard_spots@mixture.hard_spots
  - loose_spoil@mixture.loose_spoil
  - fixed_soil_random_hard_cap@mixture.fixed_soil_random_hard_cap
  - _self_

name: field
mixture:
  layered: {probability: 0.15}
  hard_spots: {probability: 0.15}
  loose_spoil: {probability: 0.1}
  fixed_soil_random_hard_cap: {probability: 0.1}

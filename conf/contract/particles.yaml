# One episode in each of a few envs. The default with soil_model=particles, where an episode takes about a minute.
defaults:
  - fast
  - _self_

name: particles
num_envs: 16
steps: 150

# Imperfect sensors in the field's soil. The default for a policy that was trained with either.
defaults:
  - fast
  - _self_

name: field
num_envs: 1024
steps: 300
robustness: true
sensors: field
soil_model: field

# @package _global_
# Finishing to grade, in the world of +experiment=field. It makes bundled:grading.
defaults:
  - override /machine: tracked_22t
  - override /sensors: field
  - override /soil_model: field
  - override /soil: field
  - override /task: grading

max_iterations: 500
agent:
  normalize_observations: true
  initial_std: 0.2
  entropy_coef: 0.001
  gamma: 0.995
task:
  observations:
    policy:
      arm_last_action: {history: 5}

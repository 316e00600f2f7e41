# @package _global_
# Finishing to grade, in the world of +experiment=field. It makes bundled:grading.
defaults:
  - override /machine: tracked_22t
  - override /sensors: field
  - override /soil_model: field
  - override /soil: field
  - override /task: grading

num_envs: 1024
max_iterations: 400
agent:
  normalize_observations: true
  initial_std: 0.12
  entropy_coef: 0.001
  gamma: 0.995
task:
  starts: {partial_share: 0.2}
  observations:
    policy:
      arm_last_action: {history: 5}

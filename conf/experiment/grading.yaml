# @package _global_
# Finishing to grade, in the world of +experiment=field. It makes bundled:grading.
defaults:
  - override /machine: tracked_22t
  - override /sensors: field
  - override /soil_model: field
  - override /soil: field
  - override /task: grading

num_envs: 1024
max_iterations: 1000
agent:
  normalize_observations: true
  initial_std: 0.12 # centimetres take gentle commands
  entropy_coef: 0.001
  learning_rate: 0.0015
  schedule: linear
  gamma: 0.997 # a shorter horizon pays for haste
task:
  starts: {partial_share: 0.2}
  observations:
    policy:
      arm_last_action: {history: 5}
terrain:
  design: {slope: [0.0, 0.62], margin: [0.03, 0.3]} # a little beyond the benchmark's

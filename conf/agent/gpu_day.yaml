# @package _global_
# Sized for a day on one GPU: it stops by the clock, inside a 24 h job.
defaults:
  - default@agent
  - _self_

num_envs: 32768
max_iterations: 200000
max_minutes: 1380
save_interval: 2000
agent:
  name: gpu_day
  actor_layers: [256, 256, 128]
  critic_layers: [512, 256, 128]
  activation: elu
  steps_per_env: 32
  epochs: 4
  desired_kl: 0.01

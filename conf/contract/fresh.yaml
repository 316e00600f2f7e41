# Narrow intervals on fresh ground. The default for the shared-turn tasks.
defaults:
  - fast
  - _self_

name: fresh
num_envs: 1024
steps: 300

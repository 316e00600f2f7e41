# For terrain banks, beside fresh ground.
defaults:
  - fast
  - _self_

name: replay
num_envs: 1024
steps: 500

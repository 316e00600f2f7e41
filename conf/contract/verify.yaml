# A quick check that a policy runs at all.
defaults:
  - fast
  - _self_

name: verify
num_envs: 16
steps: 180

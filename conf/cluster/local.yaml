# This machine, without a scheduler.
defaults:
  - slurm
  - _self_

scheduler: none

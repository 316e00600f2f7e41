# A Linux machine that has ssh and no scheduler, such as a rented one. It uses gpus, max_parallel and smoke_gate.
defaults:
  - slurm
  - _self_

scheduler: host
host: null # what you type after `ssh`

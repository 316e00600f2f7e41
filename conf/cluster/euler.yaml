# ETH Zurich's Euler, untried. It chooses the partition from the time limit and the GPU.
defaults:
  - slurm
  - _self_

gpu_type: rtx_4090
gpu_types: [rtx_4090, rtx_3090]

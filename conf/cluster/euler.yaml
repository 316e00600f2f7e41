# ETH Zurich's Euler, untried. It chooses the partition from the time limit and the GPU.
# Its nodes reach W&B only after `module load eth_proxy`: see cluster/site.example.yaml.
defaults:
  - slurm
  - _self_

gpu_type: rtx_4090
gpu_types: [rtx_4090, rtx_3090, nvidia_geforce_rtx_4090]

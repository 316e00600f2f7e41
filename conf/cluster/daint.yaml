# CSCS's Daint, untried. It allocates and bills whole nodes of four GPUs, so four runs share one.
# Source: https://github.com/eth-cscs/cscs-docs/blob/main/docs/policies/index.md
defaults:
  - slurm
  - _self_

partition: normal
runs_per_node: 4
whole_node_gpus: 4
cpus: null
cpus_per_gpu: 72
memory_per_cpu_gb: null
partitions:
  debug: {max_time: 30m, max_gpus: 4}
  normal: {max_time: 24h, max_gpus: 4}
  low: {max_time: 24h, max_gpus: 4}
  xfer: {max_time: 24h, max_gpus: 0}

# CSCS's Daint, untried. A node has four GPUs, and each comes with its slice of CPUs and memory.
defaults:
  - slurm
  - _self_

partition: normal
cpus: null
cpus_per_gpu: 72
memory_per_cpu_gb: null
partitions:
  debug: {max_time: 30m, max_gpus: 4}
  normal: {max_time: 24h, max_gpus: 4}
  low: {max_time: 24h, max_gpus: 4}
  xfer: {max_time: 24h, max_gpus: 0}

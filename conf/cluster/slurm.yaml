# Any Slurm cluster. The host, account and set-up lines come from the site file (cluster/site.example.yaml).
scheduler: slurm
host: null # for cluster=host
partition: null # null is the site's default
time: 24h
nodes: 1 # over which a run's processes are spread
gpus: 1
gpu_type: null
cpus: 4
memory_per_cpu_gb: 4
constraint: null
qos: null
runs_per_node: 1 # points that share a job, each with the resources above
max_parallel: 256 # jobs of one sweep that run at once

max_requeues: 3 # after time limits and pre-emptions together
warning_seconds: 180 # before the time limit, a run is told to save; at most half of the limit
short_time: 4h # real training with this limit or less gets a warning
smoke_time: 10m # the longest limit under smoke=true
smoke_gate: true # run a local smoke test before each real submission

# What the site can grant. Where a preset says nothing, Slurm itself is the judge.
cpus_per_gpu: null
whole_node_gpus: null # the GPUs of a node, at a site that allocates and bills whole nodes
gpu_types: [] # like a partition, a name that is not listed only gets a warning
partitions: {}

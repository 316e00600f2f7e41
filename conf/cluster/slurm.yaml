# Any Slurm cluster. The host, account and set-up lines come from the site file (cluster/site.example.yaml).
scheduler: slurm
partition: null # null is the site's default
time: 24h
gpus: 1
gpu_type: null
cpus: 4
memory_per_cpu_gb: 4
constraint: null
qos: null
max_parallel: 256 # jobs of one sweep that run at once

max_requeues: 3 # after time limits and pre-emptions together
warning_seconds: 180 # before the time limit, a run is told to save; at most half of the limit
short_time: 4h # real training with this limit or less gets a warning
smoke_time: 10m # the longest limit under smoke=true
smoke_gate: true # run a local smoke test before each real submission

# What the site can grant. Where a preset says nothing, Slurm itself is the judge.
cpus_per_gpu: null
gpu_types: []
partitions: {}

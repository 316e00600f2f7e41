defaults:
  - _self_
  - machine: generic_14t
  - bucket: null
  - sensors: ideal
  - soil_model: basic
  - soil: random
  - terrain: mixed
  - curriculum: adaptive
  - agent: default
  - logger: auto
  - contract: fast
  - suite: default
  - task: fee_excavation  # after the terrain and the suite, so that a task can bring its own
  - cluster: local
  - mode: train
  - experiment: null

seed: 0
device: auto
threads: auto
processes: 1

num_envs: 2048
max_iterations: 300
max_minutes: null
save_interval: 50

label: null
output_root: outputs
ledger_dir: docs/experiments
json: false
smoke: false
dry_run: false

sim:
  substep: 0.025
  decimation: 6
  soil_backend: warp
  update_heights: true

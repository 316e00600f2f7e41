format: 1
kind: config
mode: train
resume: null
init_from: null
sweep: null
purpose: null
seed: 0
device: auto
threads: 1
num_envs: 8
max_iterations: 2
max_minutes: null
save_interval: 50
label: release_1
output_root: outputs
ledger_dir: ledger
json: true
smoke: true
dry_run: false
sim:
  substep: 0.025
  decimation: 6
  soil_backend: warp
  update_heights: true
machine:
  name: generic_14t
  compensation: after_clip
  boom_pivot:
  - 0.7
  - 1.9
  base:
    mass: 9860.0
    centre_behind_axis: 0.3
    turn_inertia: 8000.0
  boom:
    length: 2.84
    mass: 1400.0
    centre: 0.5
  stick:
    length: 2.03
    mass: 1222.0
    centre: 0.5
  telescope:
    length: 2.0
    mass: 1039.0
    centre: 0.7
  bucket:
    length: 1.42
    mass: 480.0
    centre: 0.5
    width: 1.4
    capacity: 0.6
    load_centre: 0.65
    plate_angle: 0.9
    plate_length: 0.8
    teeth_area: 0.005
    surcharge_share: 0.25
    spill_rake: 0.7
    spill_time: 1.0
  joints:
    J_TURN:
      speed: 1.0
      effort: 52000.0
    J_BOOM:
      speed: 0.3
      effort: 300000.0
      range:
      - -1.34
      - 0.44
    J_STICK:
      speed: 0.5
      effort: 240000.0
      range:
      - 0.58
      - 2.78
    J_TELE:
      speed: 0.4
      effort: 100000.0
      range:
      - 0.0
      - 1.8
    J_EE_PITCH:
      speed: 0.8
      effort: 145000.0
      range:
      - -0.35
      - 2.28
  hydraulics:
    delay:
    - 0.05
    - 0.15
    lag:
    - 0.2
    - 0.2
    servo_droop: 0.1
task:
  name: fee_excavation
  turn: false
  episode_seconds: 22.5
  reference_policy_dt: 0.15
  lookout:
  - 0.0
  - 0.15
  - 0.3
  - 0.6
  - 1.0
  map:
    near: 1.6
    cell: 0.05
    cells: 128
    lanes: 1
    lanes_per_bucket: 1
  starts:
    count: 256
    min_valid_share: 0.8
    cache: true
    reach:
    - 5.2
    - 6.4
    clearance:
    - 0.05
    - 0.3
    rake:
    - 0.5
    - 1.1
    bearing_offset:
    - 0.0
    - 0.0
    partial_share: 0.1
    partial_fill:
    - 0.02
    - 0.25
    partial_depth:
    - 0.03
    - 0.15
    partial_travel:
    - 0.3
    - 0.8
  rules:
    high: 0.5
    curl: 0.5
    close: 3.8
    full_fill: 0.9
    close_fill: 0.3
    partial_fill: 0.05
    max_soil_speed: 0.75
    max_plate_speed: 0.1
    contact_margin: 0.02
    max_torque_ratio: 1.1
    max_overshoot: 0.1
    max_pressure_centre: 2.2
    max_slip_ratio: 0.8
    max_side_force: 8000.0
    grace_time: 0.45
    min_reach: 2.0
    max_reach: 7.5
    max_height: 3.5
    strip_half_width: 1.05
  easiest_rules:
    high: 0.1
    curl: -0.1
    close: 4.6
    full_fill: 0.5
    close_fill: 0.15
    max_soil_speed: 1.5
    max_plate_speed: 0.6
    max_torque_ratio: 1.6
    max_overshoot: 0.3
    max_pressure_centre: 3.5
    max_slip_ratio: 1.3
  terminations:
  - invalid_state
  - bucket_velocity
  - bucket_angle_of_attack
  - torque_limits
  - depth_overshoot
  - base_stability
  - out_of_workspace
  - desired_full
  - desired_close
  - desired_partial
  - time_out
  observations:
    policy:
      arm_joint_pos:
        scale: 1.0
        func: null
      arm_joint_vel:
        scale: 4.0
        func: null
      arm_joint_torque:
        scale: 2.0
        func: null
      arm_last_action:
        scale: 1.0
        func: null
      edge_position:
        scale: 0.4
        func: null
      edge_velocity:
        scale: 2.0
        func: null
      rake:
        scale: 2.0
        func: null
      angle_of_attack:
        scale: 1.5
        func: null
      fill_ratio:
        scale: 2.0
        func: null
      edge_height:
        scale: 2.0
        func: null
      surface_ahead:
        scale: 3.0
        func: null
      target_ahead:
        scale: 3.0
        func: null
      target_error_near:
        scale: 10.0
        func: null
    privileged:
      soil_strength:
        scale: 1.0e-05
        func: null
      soil_friction:
        scale: 2.0
        func: null
      soil_force:
        scale: 2.0e-05
        func: null
      arm_desired_vel:
        scale: 4.0
        func: null
      pressure_centre:
        scale: 0.5
        func: null
  rewards:
    approach:
      kind: potential
      weight: 1.0
      threshold: null
      func: null
    fill:
      kind: potential
      weight: 4.0
      threshold: null
      func: null
    spill:
      kind: potential
      weight: -2.0
      threshold: null
      func: null
    curl_when_ready:
      kind: potential
      weight: 1.5
      threshold: null
      func: null
    lift_when_ready:
      kind: potential
      weight: 1.5
      threshold: null
      func: null
    tracking:
      kind: dense
      weight: 0.3
      threshold: 0.05
      func: null
    off_target:
      kind: dense
      weight: -0.03
      threshold: 0.06
      func: null
    too_deep:
      kind: dense
      weight: -2.0
      threshold: 0.03
      func: null
    overspeed:
      kind: dense
      weight: -0.2
      threshold: 0.8
      func: null
    crowding:
      kind: dense
      weight: -0.5
      threshold: 0.4
      func: null
    action_rate:
      kind: dense
      weight: -0.01
      threshold: null
      func: null
    overload:
      kind: dense
      weight: -0.3
      threshold: 0.9
      func: null
    desired_full:
      kind: terminal
      weight: 6.0
      threshold: null
      func: null
    desired_close:
      kind: terminal
      weight: 4.0
      threshold: null
      func: null
    desired_partial:
      kind: terminal
      weight: 0.5
      threshold: null
      func: null
    negative:
      kind: terminal
      weight: -2.0
      threshold: null
      func: null
  staged_reward: null
soil:
  name: random
  cohesion:
  - 0.0
  - 105000.0
  adhesion:
  - 0.0
  - 105000.0
  friction_angle:
  - 0.3
  - 0.8
  tool_friction_angle:
  - 0.2
  - 0.4
  unit_weight:
  - 17000.0
  - 22000.0
  cavity_factor:
  - 0.0
  - 300.0
  mixture: {}
terrain:
  name: mixed
  profile_share: 0.5
  target_depth:
  - 0.05
  - 0.8
  depth_variation: 0.3
  ground:
    bumps: 6
    bump_width:
    - 0.5
    - 1.2
    relief:
    - 0.02
    - 0.2
    level:
    - -0.15
    - 0.15
  parts:
    continuing: 1.0
    entry: 1.0
    exit: 1.0
  entry_angle:
  - 0.5235
  - 0.7855
  exit_angle:
  - 0.5235
  - 0.7855
  entry_rim:
  - -0.1
  - 0.2
  exit_foot:
  - 1.5
  - 2.2
curriculum:
  name: adaptive
  level: 0.0
  step: 3.0
  finish_share: 0.6
  min_episodes: 200
agent:
  name: default
  actor_layers:
  - 8
  critic_layers:
  - 8
  activation: relu
  memory: null
  normalize_observations: false
  initial_std: 0.4
  steps_per_env: 24
  epochs: 2
  minibatches: 8
  learning_rate: 0.001
  schedule: adaptive
  desired_kl: 0.015
  clip: 0.2
  entropy_coef: 0.005
  value_coef: 1.0
  max_grad_norm: 1.0
  gamma: 0.99
  lam: 0.95
logger:
  name: none
  entity: null
  project: hardpan
  group: null
  timeout: 20.0
contract:
  name: fast
  num_envs: 16
  steps: 150
  seed: 0
  level: 100
  action_rate_weights:
    J_TURN: 2.0
    J_BOOM: 2.0
    J_STICK: 1.0
    J_TELE: 1.0
    J_EE_PITCH: 0.5
suite:
  name: default
  cases:
    default:
      soil:
        name: random
        cohesion:
        - 0.0
        - 105000.0
        adhesion:
        - 0.0
        - 105000.0
        friction_angle:
        - 0.3
        - 0.8
        tool_friction_angle:
        - 0.2
        - 0.4
        unit_weight:
        - 17000.0
        - 22000.0
        cavity_factor:
        - 0.0
        - 300.0
        mixture: {}
      terrain:
        name: mixed
        profile_share: 0.5
        target_depth:
        - 0.05
        - 0.8
        depth_variation: 0.3
        ground:
          bumps: 6
          bump_width:
          - 0.5
          - 1.2
          relief:
          - 0.02
          - 0.2
          level:
          - -0.15
          - 0.15
        parts:
          continuing: 1.0
          entry: 1.0
          exit: 1.0
        entry_angle:
        - 0.5235
        - 0.7855
        exit_angle:
        - 0.5235
        - 0.7855
        entry_rim:
        - -0.1
        - 0.2
        exit_foot:
        - 1.5
        - 2.2
      headline: success_rate
      partial_share: null
      out_of_distribution: false
cluster:
  scheduler: none
  partition: null
  time: 24h
  gpus: 1
  gpu_type: null
  cpus: 4
  memory_per_cpu_gb: 4.0
  constraint: null
  qos: null
  max_parallel: 256
  max_requeues: 3
  warning_seconds: 180
  short_time: 4h
  smoke_time: 10m
  smoke_gate: true
  cpus_per_gpu: null
  gpu_types: []
  partitions: {}
choices:
  mode: train
  cluster: local
  suite: default
  contract: fast
  logger: none
  agent: default
  curriculum: adaptive
  terrain: mixed
  soil: random
  task: fee_excavation
  machine: generic_14t
typed_keys:
- smoke
- num_envs
- max_iterations
- agent.actor_layers
- agent.critic_layers
- logger
- threads
- label
- output_root
- ledger_dir
- json

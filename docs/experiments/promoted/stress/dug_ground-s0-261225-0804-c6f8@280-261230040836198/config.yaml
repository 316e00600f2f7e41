format: 1
kind: config
mode: train
resume: null
init_from: null
sweep: null
purpose: null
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
    tracks: null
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
      positive: null
      negative: null
      urdf: null
    J_BOOM:
      speed: 0.3
      effort: 300000.0
      positive: null
      negative: null
      urdf: null
      range:
      - -1.34
      - 0.44
      effort_curve: null
    J_STICK:
      speed: 0.5
      effort: 240000.0
      positive: null
      negative: null
      urdf: null
      range:
      - 0.58
      - 2.78
      effort_curve: null
    J_TELE:
      speed: 0.4
      effort: 100000.0
      positive: null
      negative: null
      urdf: null
      range:
      - 0.0
      - 1.8
      effort_curve: null
    J_EE_PITCH:
      speed: 0.8
      effort: 145000.0
      positive: null
      negative: null
      urdf: null
      range:
      - -0.35
      - 2.28
      effort_curve: null
  hydraulics:
    delay:
    - 0.05
    - 0.15
    lag:
    - 0.2
    - 0.2
    servo_droop: 0.1
    dead_band:
    - 0.0
    - 0.0
    gain:
    - 1.0
    - 1.0
    independent: false
    pump: null
  sizes_task: false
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
    count: 10000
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
    stretch_lead_in: 0.0
    stretch_end: 0.0
    stretch_setback: 0.0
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
        history: 0
      arm_joint_vel:
        scale: 4.0
        func: null
        history: 0
      arm_joint_torque:
        scale: 2.0
        func: null
        history: 0
      arm_last_action:
        scale: 1.0
        func: null
        history: 0
      edge_position:
        scale: 0.4
        func: null
        history: 0
      edge_velocity:
        scale: 2.0
        func: null
        history: 0
      rake:
        scale: 2.0
        func: null
        history: 0
      angle_of_attack:
        scale: 1.5
        func: null
        history: 0
      fill_ratio:
        scale: 2.0
        func: null
        history: 0
      edge_height:
        scale: 2.0
        func: null
        history: 0
      surface_ahead:
        scale: 3.0
        func: null
        history: 0
      target_ahead:
        scale: 3.0
        func: null
        history: 0
      target_error_near:
        scale: 10.0
        func: null
        history: 0
    privileged:
      soil_strength:
        scale: 1.0e-05
        func: null
        history: 0
      soil_friction:
        scale: 2.0
        func: null
        history: 0
      soil_force:
        scale: 2.0e-05
        func: null
        history: 0
      arm_desired_vel:
        scale: 4.0
        func: null
        history: 0
      pressure_centre:
        scale: 0.5
        func: null
        history: 0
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
      weight: 0.45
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
sensors:
  name: ideal
  angle:
    noise: 0.0
    bias: 0.0
    gain_error: 0.0
    latency:
    - 0.0
    - 0.0
  velocity:
    noise: 0.0
    bias: 0.0
    gain_error: 0.0
    latency:
    - 0.0
    - 0.0
  torque:
    noise: 0.0
    bias: 0.0
    gain_error: 0.0
    latency:
    - 0.0
    - 0.0
  fill:
    noise: 0.0
    bias: 0.0
    gain_error: 0.0
    latency:
    - 0.0
    - 0.0
  ground:
    noise: 0.0
    bias: 0.0
    gain_error: 0.0
  target:
    noise: 0.0
    bias: 0.0
    gain_error: 0.0
  scan_interval: 0.0
soil_model:
  name: basic
soil:
  name: default_hard_soil_mix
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
  swell:
  - 0.25
  - 0.25
  loose_cover:
  - 0.0
  - 0.0
  layers: {}
  hard_spots: null
  mixture:
    fixed_soil_random_hard_cap:
      name: fixed_soil_random_hard_cap
      cohesion:
      - 105000.0
      - 105000.0
      adhesion:
      - 105000.0
      - 105000.0
      friction_angle:
      - 0.8
      - 0.8
      tool_friction_angle:
      - 0.4
      - 0.4
      unit_weight:
      - 22000.0
      - 22000.0
      cavity_factor:
      - 300.0
      - 300.0
      swell:
      - 0.25
      - 0.25
      loose_cover:
      - 0.0
      - 0.0
      layers: {}
      hard_spots: null
      probability: 0.1
    fixed_soil_hard_interp_25:
      name: fixed_soil_hard_interp_25
      cohesion:
      - 203750.0
      - 203750.0
      adhesion:
      - 105000.0
      - 105000.0
      friction_angle:
      - 0.8
      - 0.8
      tool_friction_angle:
      - 0.4
      - 0.4
      unit_weight:
      - 22000.0
      - 22000.0
      cavity_factor:
      - 300.0
      - 300.0
      swell:
      - 0.25
      - 0.25
      loose_cover:
      - 0.0
      - 0.0
      layers: {}
      hard_spots: null
      probability: 0.0
    fixed_soil_hard_interp_50:
      name: fixed_soil_hard_interp_50
      cohesion:
      - 302500.0
      - 302500.0
      adhesion:
      - 105000.0
      - 105000.0
      friction_angle:
      - 0.8
      - 0.8
      tool_friction_angle:
      - 0.4
      - 0.4
      unit_weight:
      - 22000.0
      - 22000.0
      cavity_factor:
      - 300.0
      - 300.0
      swell:
      - 0.25
      - 0.25
      loose_cover:
      - 0.0
      - 0.0
      layers: {}
      hard_spots: null
      probability: 0.0
    fixed_soil_hard_interp_75:
      name: fixed_soil_hard_interp_75
      cohesion:
      - 401250.0
      - 401250.0
      adhesion:
      - 105000.0
      - 105000.0
      friction_angle:
      - 0.8
      - 0.8
      tool_friction_angle:
      - 0.4
      - 0.4
      unit_weight:
      - 22000.0
      - 22000.0
      cavity_factor:
      - 300.0
      - 300.0
      swell:
      - 0.25
      - 0.25
      loose_cover:
      - 0.0
      - 0.0
      layers: {}
      hard_spots: null
      probability: 0.0
    asphalt_like:
      name: asphalt_like
      cohesion:
      - 500000.0
      - 500000.0
      adhesion:
      - 105000.0
      - 105000.0
      friction_angle:
      - 0.8
      - 0.8
      tool_friction_angle:
      - 0.4
      - 0.4
      unit_weight:
      - 22000.0
      - 22000.0
      cavity_factor:
      - 300.0
      - 300.0
      swell:
      - 0.25
      - 0.25
      loose_cover:
      - 0.0
      - 0.0
      layers: {}
      hard_spots: null
      probability: 0.0
terrain:
  name: bank_mix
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
  design: null
  bank: dug.npz
  bank_share: 0.35
curriculum:
  name: adaptive
  level: 0.0
  step: 3.0
  finish_share: 0.6
  min_episodes: 200
agent:
  name: default
  actor_layers:
  - 64
  - 64
  critic_layers:
  - 64
  - 64
  activation: relu
  memory: null
  normalize_observations: false
  initial_std: 0.4
  algorithm: hardpan
  steps_per_env: 24
  epochs: 2
  minibatches: 8
  learning_rate: 0.001
  schedule: adaptive
  desired_kl: 0.008
  clip: 0.2
  entropy_coef: 0.005
  value_coef: 1.0
  max_grad_norm: 1.0
  gamma: 0.99
  lam: 0.95
logger:
  name: auto
  entity: null
  project: hardpan
  group: null
  timeout: 20.0
contract:
  name: fast
  num_envs: 128
  steps: 180
  seed: 0
  level: 100
  sensors: null
  soil_model: null
  action_rate_weights:
    J_TURN: 2.0
    J_BOOM: 2.0
    J_STICK: 1.0
    J_TELE: 1.0
    J_EE_PITCH: 0.5
  robustness: false
suite:
  name: default
  robustness: false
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
        swell:
        - 0.25
        - 0.25
        loose_cover:
        - 0.0
        - 0.0
        layers: {}
        hard_spots: null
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
        design: null
      headline: success_rate
      partial_share: null
      delay: null
      out_of_distribution: false
cluster:
  scheduler: none
  host: null
  partition: null
  time: 24h
  nodes: 1
  gpus: 1
  gpu_type: null
  cpus: 4
  memory_per_cpu_gb: 4.0
  constraint: null
  qos: null
  runs_per_node: 1
  max_parallel: 256
  max_requeues: 3
  warning_seconds: 180
  short_time: 4h
  smoke_time: 10m
  smoke_gate: true
  cpus_per_gpu: null
  whole_node_gpus: null
  gpu_types: []
  partitions: {}
pinned: []
choices:
  experiment: hard_soil
  mode: train
  cluster: local
  suite: leaderboard
  contract: fast
  logger: auto
  agent: default
  curriculum: adaptive
  terrain: bank_mix
  soil: default_hard_soil_mix
  task: fee_excavation
  machine: generic_14t
typed_keys: []
config_dirs: []
config_name: config

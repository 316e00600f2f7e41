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
  name: tracked_22t
  compensation: before_clip
  boom_pivot:
  - 0.17
  - 1.89
  base:
    mass: 19200.0
    centre_behind_axis: 0.6
    turn_inertia: 33000.0
    tracks:
      length: 3.65
      width: 3.0
  boom:
    length: 5.7
    mass: 1850.0
    centre: 0.5
  stick:
    length: 2.9
    mass: 720.0
    centre: 0.4
  telescope: null
  bucket:
    length: 1.53
    mass: 720.0
    centre: 0.5
    width: 1.25
    capacity: 1.3
    load_centre: 0.65
    plate_angle: 0.9
    plate_length: 0.86
    teeth_area: 0.0054
    surcharge_share: 0.25
    spill_rake: 0.7
    spill_time: 1.0
  joints:
    J_TURN:
      speed: 1.18
      effort: 82000.0
      positive: null
      negative: null
      urdf: null
    J_BOOM:
      speed: 0.3
      effort: 660000.0
      positive:
        speed:
        - 0.34
        - 0.44
        dead_band: null
        delay: null
        lag: null
        gain: null
      negative:
        speed:
        - 0.23
        - 0.27
        dead_band: null
        delay: null
        lag: null
        gain: null
      urdf: null
      range:
      - -1.05
      - 0.8
      effort_curve:
      - 0.7
      - 1.0
      - 0.7
    J_STICK:
      speed: 0.55
      effort: 434000.0
      positive: null
      negative: null
      urdf: null
      range:
      - 0.52
      - 2.65
      effort_curve:
      - 0.7
      - 1.0
      - 0.7
    J_TELE: null
    J_EE_PITCH:
      speed: 0.8
      effort: 214000.0
      positive: null
      negative: null
      urdf: null
      range:
      - -0.6
      - 2.5
      effort_curve:
      - 0.7
      - 1.0
      - 0.7
  hydraulics:
    delay:
    - 0.1
    - 0.35
    lag:
    - 0.15
    - 0.35
    servo_droop: 0.1
    dead_band:
    - 0.0
    - 0.08
    gain:
    - 0.85
    - 1.15
    independent: true
    pump:
      flow:
      - 1.0
      - 2.0
      power:
      - 70000.0
      - 95000.0
  sizes_task: false
task:
  name: fee_excavation
  turn: false
  episode_seconds: 22.5
  reference_policy_dt: 0.15
  lookout:
  - 0.0
  - 0.188
  - 0.376
  - 0.751
  - 1.25
  map:
    near: 1.92
    cell: 0.0573
    cells: 128
    lanes: 1
    lanes_per_bucket: 1
  starts:
    count: 10000
    min_valid_share: 0.8
    cache: true
    reach:
    - 6.41
    - 7.57
    clearance:
    - 0.0626
    - 0.376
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
    - 0.0376
    - 0.188
    partial_travel:
    - 0.288
    - 0.769
  rules:
    high: 0.626
    curl: 0.5
    close: 5.07
    full_fill: 0.9
    close_fill: 0.3
    partial_fill: 0.05
    max_soil_speed: 0.939
    max_plate_speed: 0.125
    contact_margin: 0.025
    max_torque_ratio: 1.1
    max_overshoot: 0.125
    max_pressure_centre: 1.82
    max_slip_ratio: 0.8
    max_side_force: 10100.0
    grace_time: 0.45
    min_reach: 2.42
    max_reach: 8.62
    max_height: 4.38
    strip_half_width: 0.938
    stretch_lead_in: 0.0
    stretch_end: 0.0
    stretch_setback: 0.0
  easiest_rules:
    high: 0.125
    curl: -0.1
    close: 5.84
    full_fill: 0.5
    close_fill: 0.15
    max_soil_speed: 1.88
    max_plate_speed: 0.751
    max_torque_ratio: 1.6
    max_overshoot: 0.376
    max_pressure_centre: 2.9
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
        history: 3
      arm_joint_torque:
        scale: 2.0
        func: null
        history: 0
      arm_last_action:
        scale: 1.0
        func: null
        history: 3
      edge_position:
        scale: 0.319
        func: null
        history: 0
      edge_velocity:
        scale: 1.6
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
        scale: 1.6
        func: null
        history: 0
      surface_ahead:
        scale: 2.4
        func: null
        history: 0
      target_ahead:
        scale: 2.4
        func: null
        history: 0
      target_error_near:
        scale: 7.99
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
        scale: 1.46e-05
        func: null
        history: 0
      arm_desired_vel:
        scale: 4.0
        func: null
        history: 0
      pressure_centre:
        scale: 0.603
        func: null
        history: 0
  rewards:
    approach:
      kind: potential
      weight: 0.799
      threshold: null
      func: null
    fill:
      kind: potential
      weight: 4.0
      threshold: null
      func: null
    spill:
      kind: potential
      weight: -0.923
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
      weight: 0.24
      threshold: 0.0626
      func: null
    off_target:
      kind: dense
      weight: -0.03
      threshold: 0.0751
      func: null
    too_deep:
      kind: dense
      weight: -1.6
      threshold: 0.0376
      func: null
    overspeed:
      kind: dense
      weight: -0.2
      threshold: 0.8
      func: null
    crowding:
      kind: dense
      weight: -0.5
      threshold: 0.501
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
      weight: 0.0
      threshold: null
      func: null
    negative:
      kind: terminal
      weight: -8.0
      threshold: null
      func: null
    hasty_exit:
      kind: dense
      weight: -0.6
      threshold: 0.7
      func: null
  staged_reward: null
sensors:
  name: field
  angle:
    noise: 0.0005
    bias: 0.002
    gain_error: 0.0005
    latency:
    - 0.01
    - 0.05
  velocity:
    noise: 0.01
    bias: 0.002
    gain_error: 0.02
    latency:
    - 0.02
    - 0.08
  torque:
    noise: 0.03
    bias: 0.02
    gain_error: 0.1
    latency:
    - 0.02
    - 0.08
  fill:
    noise: 0.02
    bias: 0.02
    gain_error: 0.2
    latency:
    - 0.1
    - 0.3
  ground:
    noise: 0.01
    bias: 0.03
    gain_error: 0.01
  target:
    noise: 0.0
    bias: 0.01
    gain_error: 0.0
  scan_interval: null
soil_model:
  name: field
soil:
  name: field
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
    layered:
      name: layered
      cohesion:
      - 0.0
      - 30000.0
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
      layers:
        hardpan:
          probability: 1.0
          depth:
          - 0.15
          - 0.6
          thickness:
          - 0.15
          - 0.5
          added_cohesion:
          - 60000.0
          - 150000.0
      hard_spots: null
      probability: 0.15
    hard_spots:
      name: hard_spots
      cohesion:
      - 0.0
      - 30000.0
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
      hard_spots:
        probability: 1.0
        depth:
        - 0.0
        - 0.6
        thickness:
        - 0.2
        - 0.5
        added_cohesion:
        - 100000.0
        - 300000.0
        count: 6
      probability: 0.3
    loose_spoil:
      name: loose_spoil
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
      - 0.3
      - 1.0
      layers: {}
      hard_spots: null
      probability: 0.1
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
terrain:
  name: mixed
  profile_share: 0.5
  target_depth:
  - 0.126
  - 1.0
  depth_variation: 0.3
  ground:
    bumps: 6
    bump_width:
    - 0.626
    - 1.5
    relief:
    - 0.025
    - 0.25
    level:
    - -0.188
    - 0.188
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
  - -0.0961
  - 0.192
  exit_foot:
  - 1.44
  - 2.11
  design: null
curriculum:
  name: adaptive
  level: 0.0
  step: 5.0
  finish_share: 0.6
  min_episodes: 200
agent:
  name: annealed
  actor_layers:
  - 64
  - 64
  critic_layers:
  - 64
  - 64
  activation: relu
  memory: null
  normalize_observations: false
  initial_std: 0.3
  algorithm: hardpan
  steps_per_env: 24
  epochs: 2
  minibatches: 12
  learning_rate: 0.003
  schedule: linear
  desired_kl: 0.015
  clip: 0.2
  entropy_coef: 0.005
  value_coef: 1.0
  max_grad_norm: 1.0
  gamma: 0.99
  lam: 0.9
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
  name: field
  robustness: true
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
        - 0.126
        - 1.0
        depth_variation: 0.3
        ground:
          bumps: 6
          bump_width:
          - 0.626
          - 1.5
          relief:
          - 0.025
          - 0.25
          level:
          - -0.188
          - 0.188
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
        - -0.0961
        - 0.192
        exit_foot:
        - 1.44
        - 2.11
        design: null
      headline: success_rate
      partial_share: null
      delay: null
      out_of_distribution: false
    layered:
      soil:
        name: layered
        cohesion:
        - 0.0
        - 30000.0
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
        layers:
          hardpan:
            probability: 1.0
            depth:
            - 0.15
            - 0.6
            thickness:
            - 0.15
            - 0.5
            added_cohesion:
            - 60000.0
            - 150000.0
        hard_spots: null
        mixture: {}
      terrain:
        name: mixed
        profile_share: 0.5
        target_depth:
        - 0.126
        - 1.0
        depth_variation: 0.3
        ground:
          bumps: 6
          bump_width:
          - 0.626
          - 1.5
          relief:
          - 0.025
          - 0.25
          level:
          - -0.188
          - 0.188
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
        - -0.0961
        - 0.192
        exit_foot:
        - 1.44
        - 2.11
        design: null
      headline: success_rate
      partial_share: null
      delay: null
      out_of_distribution: false
    hard_spots:
      soil:
        name: hard_spots
        cohesion:
        - 0.0
        - 30000.0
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
        hard_spots:
          probability: 1.0
          depth:
          - 0.0
          - 0.6
          thickness:
          - 0.2
          - 0.5
          added_cohesion:
          - 100000.0
          - 300000.0
          count: 6
        mixture: {}
      terrain:
        name: mixed
        profile_share: 0.5
        target_depth:
        - 0.126
        - 1.0
        depth_variation: 0.3
        ground:
          bumps: 6
          bump_width:
          - 0.626
          - 1.5
          relief:
          - 0.025
          - 0.25
          level:
          - -0.188
          - 0.188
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
        - -0.0961
        - 0.192
        exit_foot:
        - 1.44
        - 2.11
        design: null
      headline: success_rate
      partial_share: null
      delay: null
      out_of_distribution: false
    loose_spoil:
      soil:
        name: loose_spoil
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
        - 0.3
        - 1.0
        layers: {}
        hard_spots: null
        mixture: {}
      terrain:
        name: mixed
        profile_share: 0.5
        target_depth:
        - 0.126
        - 1.0
        depth_variation: 0.3
        ground:
          bumps: 6
          bump_width:
          - 0.626
          - 1.5
          relief:
          - 0.025
          - 0.25
          level:
          - -0.188
          - 0.188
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
        - -0.0961
        - 0.192
        exit_foot:
        - 1.44
        - 2.11
        design: null
      headline: success_rate
      partial_share: null
      delay: null
      out_of_distribution: false
    long_delays:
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
        - 0.126
        - 1.0
        depth_variation: 0.3
        ground:
          bumps: 6
          bump_width:
          - 0.626
          - 1.5
          relief:
          - 0.025
          - 0.25
          level:
          - -0.188
          - 0.188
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
        - -0.0961
        - 0.192
        exit_foot:
        - 1.44
        - 2.11
        design: null
      headline: success_rate
      partial_share: null
      delay:
      - 0.35
      - 0.6
      out_of_distribution: true
    tall_ramps_30deg:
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
        name: flat
        profile_share: 1.0
        target_depth:
        - 0.5
        - 0.5
        depth_variation: 0.0
        ground:
          bumps: 6
          bump_width:
          - 0.626
          - 1.5
          relief:
          - 0.0
          - 0.0
          level:
          - -0.188
          - 0.188
        parts:
          continuing: 0.0
          entry: 1.0
          exit: 1.0
        entry_angle:
        - 0.5236
        - 0.5236
        exit_angle:
        - 0.5236
        - 0.5236
        entry_rim:
        - -0.5
        - -0.3
        exit_foot:
        - 1.0
        - 1.4
        design: null
      headline: success_rate
      partial_share: null
      delay: null
      out_of_distribution: false
    tall_ramps_45deg:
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
        name: flat
        profile_share: 1.0
        target_depth:
        - 0.5
        - 0.5
        depth_variation: 0.0
        ground:
          bumps: 6
          bump_width:
          - 0.626
          - 1.5
          relief:
          - 0.0
          - 0.0
          level:
          - -0.188
          - 0.188
        parts:
          continuing: 0.0
          entry: 1.0
          exit: 1.0
        entry_angle:
        - 0.7854
        - 0.7854
        exit_angle:
        - 0.7854
        - 0.7854
        entry_rim:
        - -0.5
        - -0.3
        exit_foot:
        - 1.0
        - 1.4
        design: null
      headline: success_rate
      partial_share: null
      delay: null
      out_of_distribution: false
    tall_ramps_60deg:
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
        name: flat
        profile_share: 1.0
        target_depth:
        - 0.5
        - 0.5
        depth_variation: 0.0
        ground:
          bumps: 6
          bump_width:
          - 0.626
          - 1.5
          relief:
          - 0.0
          - 0.0
          level:
          - -0.188
          - 0.188
        parts:
          continuing: 0.0
          entry: 1.0
          exit: 1.0
        entry_angle:
        - 1.0472
        - 1.0472
        exit_angle:
        - 1.0472
        - 1.0472
        entry_rim:
        - -0.5
        - -0.3
        exit_foot:
        - 1.0
        - 1.4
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
pinned:
- suite
choices:
  experiment: field
  mode: train
  cluster: local
  task: fee_excavation
  suite: field
  contract: fast
  logger: auto
  agent: annealed
  curriculum: brisk
  terrain: mixed
  soil: field
  soil_model: field
  sensors: field
  machine: tracked_22t
typed_keys: []
config_dirs: []
config_name: config

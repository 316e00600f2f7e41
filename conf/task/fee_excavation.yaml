# One scoop in the arm's plane: enter the soil, follow the target, then curl and lift.
name: fee_excavation
turn: false
episode_seconds: 22.5
reference_policy_dt: 0.15
lookout: [0.0, 0.15, 0.3, 0.6, 1.0]

map: {near: 1.6, cell: 0.05, cells: 128, lanes: 1, lanes_per_bucket: 1}

starts:
  count: 10000
  min_valid_share: 0.8
  cache: true
  reach: [5.2, 6.4]
  clearance: [0.05, 0.3]
  rake: [0.5, 1.1]
  bearing_offset: 0.0
  partial_share: 0.1
  partial_fill: [0.02, 0.25]
  partial_depth: [0.03, 0.15]
  partial_travel: [0.3, 0.8]

# These define the benchmark. docs/physics.md has the outcomes, and docs/reference/keys.md each key.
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
  max_side_force: 8000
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
    arm_joint_pos: {scale: 1.0}
    arm_joint_vel: {scale: 4.0}
    arm_joint_torque: {scale: 2.0}
    arm_last_action: {scale: 1.0}
    edge_position: {scale: 0.4}
    edge_velocity: {scale: 2.0}
    rake: {scale: 2.0}
    angle_of_attack: {scale: 1.5}
    fill_ratio: {scale: 2.0}
    edge_height: {scale: 2.0}
    surface_ahead: {scale: 3.0}
    target_ahead: {scale: 3.0}
    target_error_near: {scale: 10.0}
  privileged:
    soil_strength: {scale: 1.0e-5}
    soil_friction: {scale: 2.0}
    soil_force: {scale: 2.0e-5}
    arm_desired_vel: {scale: 4.0}
    pressure_centre: {scale: 0.5}

rewards:
  approach: {kind: potential, weight: 1.0}
  fill: {kind: potential, weight: 4.0}
  spill: {kind: potential, weight: -2.0}
  curl_when_ready: {kind: potential, weight: 1.5}
  lift_when_ready: {kind: potential, weight: 1.5}
  tracking: {kind: dense, weight: 0.3, threshold: 0.05}
  off_target: {kind: dense, weight: -0.03, threshold: 0.06}
  too_deep: {kind: dense, weight: -2.0, threshold: 0.03}
  overspeed: {kind: dense, weight: -0.2, threshold: 0.8}
  crowding: {kind: dense, weight: -0.5, threshold: 0.4}
  action_rate: {kind: dense, weight: -0.01}
  overload: {kind: dense, weight: -0.3, threshold: 0.9}
  desired_full: {kind: terminal, weight: 6.0}
  desired_close: {kind: terminal, weight: 4.0}
  desired_partial: {kind: terminal, weight: 0.5}
  negative: {kind: terminal, weight: -2.0}

staged_reward: null

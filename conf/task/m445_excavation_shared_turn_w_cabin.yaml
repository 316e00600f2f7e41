# The same scoop over a 2-D map. The cabin starts turned away from the target strip, and may cut nowhere else.
defaults: [fee_excavation, _self_]

name: m445_excavation_shared_turn_w_cabin
turn: true
map: {lanes: 8, lanes_per_bucket: 4}
starts:
  bearing_offset: [0.15, 0.5]

easiest_rules:
  max_side_force: 16000
  strip_half_width: 1.4

terminations:
  - invalid_state
  - bucket_velocity
  - bucket_angle_of_attack
  - torque_limits
  - depth_overshoot
  - base_stability
  - out_of_workspace
  - side_load
  - desired_full
  - desired_close
  - desired_partial
  - time_out

observations:
  policy:
    bearing_error: {scale: 8.0}
    turn_vel: {scale: 6.0}
    turn_torque: {scale: 1.0}
    turn_last_action: {scale: 1.0}

rewards:
  alignment: {kind: potential, weight: 4.0}

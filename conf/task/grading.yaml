# Draw the edge along a design and leave the ground on it, then lift the soil out. docs/grading.md explains it.
defaults:
  - fee_excavation
  - _self_
  - override /terrain@_global_.terrain: grading
  - override /suite@_global_.suite: grading

name: grading
lookout: [0.0, 0.08, 0.18, 0.35, 0.7]

starts:
  reach: [4.7, 6.7]
  rake: [0.6, 1.0]
  partial_share: 0.0

rules:
  stretch_lead_in: 0.4
  stretch_end: 3.1
  stretch_setback: 2.5
  high: 0.2 # above the soil that lies there, and not above the undisturbed ground
  curl: 0.0

easiest_rules:
  high: 0.05
  curl: -0.4

terminations:
  - invalid_state
  - bucket_velocity
  - bucket_angle_of_attack
  - torque_limits
  - depth_overshoot
  - base_stability
  - out_of_workspace
  - {name: graded, func: "hardpan.task.grading:graded", kind: success, threshold: 0.03, easiest_threshold: 0.1}
  - {name: lifted_out, func: "hardpan.task.grading:lifted_out", kind: partial}
  - time_out

observations:
  policy:
    edge_height: null
    surface_ahead: null
    target_ahead: null
    target_error_near: null
    fine_error: {func: "hardpan.task.grading:fine_error", scale: 2.0, history: 5}
    above_design: {func: "hardpan.task.grading:above_design", scale: 3.0}
    design_ahead: {func: "hardpan.task.grading:design_ahead", scale: 12.0}
    margin_ahead: {func: "hardpan.task.grading:margin_ahead", scale: 4.0}
    to_the_end: {func: "hardpan.task.grading:to_the_end", scale: 2.0}
  privileged:
    ground_left: {func: "hardpan.task.grading:ground_left", scale: 20.0}

rewards:
  approach: null
  fill: null
  curl_when_ready: null
  lift_when_ready: null
  tracking: null
  off_target: null
  desired_full: null
  desired_close: null
  desired_partial: null
  progress: {func: "hardpan.task.grading:progress", kind: potential, weight: 5.0}
  off_design: {func: "hardpan.task.grading:off_design", kind: dense, weight: -0.6, threshold: 0.17}
  hovering: {func: "hardpan.task.grading:hovering", kind: dense, weight: -0.3}
  left_over: {func: "hardpan.task.grading:left_over", kind: potential, weight: -12.0}
  over_dug: {func: "hardpan.task.grading:over_dug", kind: potential, weight: -30.0}
  unsteady: {func: "hardpan.task.grading:unsteady", kind: dense, weight: -0.3}
  action_rate: {weight: -0.03}
  elapsed: {kind: dense, weight: -0.005}
  leaving: {func: "hardpan.task.grading:leaving", kind: potential, weight: 2.0}
  finish: {func: "hardpan.task.grading:finish", kind: terminal, weight: 3.0, threshold: 0.03}
  graded: {kind: terminal, weight: 1.0}
  lifted_out: {kind: terminal, weight: 0.5}
  negative: {weight: -7.0}

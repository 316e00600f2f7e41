# The keys under ros. of mode=ros, parity and identify. docs/reference/keys.md explains them.
namespace: /
topics:
  joint_states: joint_states
  ground: ground
  commands: hardpan/commands
  status: hardpan/status
  start: hardpan/start
  stop: hardpan/stop
  sim_status: hardpan/sim/status
  clock: /clock
joints: {J_TURN: null, J_BOOM: null, J_STICK: null, J_TELE: null, J_EE_PITCH: null}
fill: bucket_fill
frame: base_footprint
ground: point_cloud
layers: {elevation: elevation, desired_elevation: desired_elevation, original_elevation: original_elevation}
cloud_cell: 0.1

# A generic 14 t walking excavator, not any maker's model. SI units; docs/reference/keys.md explains each key.
name: generic_14t
compensation: after_clip
boom_pivot: [0.7, 1.9]
base: {mass: 9860, centre_behind_axis: 0.3, turn_inertia: 8000}
boom: {length: 2.84, mass: 1400, centre: 0.5}
stick: {length: 2.03, mass: 1222, centre: 0.5}
telescope: {length: 2.0, mass: 1039, centre: 0.7} # with the rotator at its end
bucket:
  length: 1.42
  mass: 480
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
  J_TURN: {speed: 1.0, effort: 52000}
  J_BOOM: {speed: 0.3, effort: 300000, range: [-1.34, 0.44]} # down is positive; lifts a full bucket at 6 m
  J_STICK: {speed: 0.5, effort: 240000, range: [0.58, 2.78]} # about 69 kN of tear-out force
  J_TELE: {speed: 0.4, effort: 100000, range: [0.0, 1.8]}
  J_EE_PITCH: {speed: 0.8, effort: 145000, range: [-0.35, 2.28]} # about 102 kN of breakout force
hydraulics:
  delay: [0.05, 0.15]
  lag: 0.2
  servo_droop: 0.1

# A generic tracked excavator of the 20 to 25 t class, and no maker's model. See docs/machines.md.
# Figures with a source say so. All others are estimates, by the proportions that mode=machine uses.
defaults:
  - /bucket@bucket: general_1300l
  - _self_

name: tracked_22t
compensation: before_clip
boom_pivot: [0.17, 1.89]
base:
  mass: 19200
  centre_behind_axis: 0.6
  turn_inertia: 33000
  tracks: {length: 3.65, width: 3.0}
boom: {length: 5.7, mass: 1850, centre: 0.5} # the length is the Cat 323's
stick: {length: 2.9, mass: 720, centre: 0.4} # likewise
joints:
  J_TURN: {speed: 1.18, effort: 82000} # the Cat 323's 11.25 rpm and 82 kN·m
  J_BOOM:
    speed: 0.3
    effort: 660000
    range: [-1.05, 0.8]
    effort_curve: [0.7, 1.0, 0.7]
    positive: {speed: [0.34, 0.44]} # down; 20 to 25 °/s in the logged machine of docs/machines.md
    negative: {speed: [0.23, 0.27]} # up; 14.2 °/s there
  J_STICK:
    speed: 0.55 # 31.6 °/s there
    effort: 434000
    range: [0.52, 2.65]
    effort_curve: [0.7, 1.0, 0.7]
  J_EE_PITCH:
    speed: 0.8
    effort: 214000 # the Cat 323's 140 kN of bucket force
    range: [-0.6, 2.5]
    effort_curve: [0.7, 1.0, 0.7]
hydraulics: # under a velocity controller. The logged machine first moved after 0.18 to 0.31 s
  delay: [0.1, 0.35]
  lag: [0.15, 0.35]
  servo_droop: 0.1
  dead_band: [0.0, 0.08]
  gain: [0.85, 1.15]
  independent: true
  pump: {flow: [1.0, 2.0], power: [70000, 95000]} # of the Cat 323's 117 kW

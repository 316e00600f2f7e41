# A generic tracked excavator of the 2 t class, and no maker's model. See docs/machines.md.
# Figures with a source say so. All others are estimates, by the proportions that mode=machine uses.
defaults:
  - /bucket@bucket: general_50l
  - _self_

name: mini_2t
compensation: before_clip
boom_pivot: [0.06, 0.66]
base:
  mass: 1710
  centre_behind_axis: 0.21
  turn_inertia: 360
  tracks: {length: 1.28, width: 1.05}
boom: {length: 1.9, mass: 164, centre: 0.5}
stick: {length: 1.1, mass: 64, centre: 0.4}
joints:
  J_TURN: {speed: 1.18, effort: 2330}
  J_BOOM:
    speed: 0.3
    effort: 13300
    range: [-1.05, 0.8]
    effort_curve: [0.7, 1.0, 0.7]
    positive: {speed: [0.34, 0.44]} # down; 20 to 25 °/s in the logged machine of docs/machines.md
    negative: {speed: [0.23, 0.27]} # up; 14.2 °/s there
  J_STICK:
    speed: 0.55 # 31.6 °/s there
    effort: 18100
    range: [0.52, 2.65]
    effort_curve: [0.7, 1.0, 0.7]
  J_EE_PITCH:
    speed: 0.8
    effort: 8260
    range: [-0.6, 2.5]
    effort_curve: [0.7, 1.0, 0.7]
hydraulics: # under a velocity controller. The logged machine first moved after 0.18 to 0.31 s
  delay: [0.1, 0.35]
  lag: [0.15, 0.35]
  servo_droop: 0.1
  dead_band: [0.0, 0.08]
  gain: [0.85, 1.15]
  independent: true
  pump: {flow: [1.0, 2.0], power: [6000, 8000]}

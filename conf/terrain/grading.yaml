# Designs to finish, from ground level down to a deep pit: floors, ramps and the corners between them.
defaults: [mixed, _self_]

name: grading
design:
  depth: [-0.1, 2.8] # m
  run: [0.8, 4.0] # m
  level_share: 0.5
  slope: [0.0, 0.55] # rad: up to 31°
  margin: [0.04, 0.2] # m
  finished_share: 0.5
  undug_share: 0.7

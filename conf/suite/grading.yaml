# For task=grading: all designs, floors alone, ramps of 20° to 30° with their corners, and hard soil.
defaults:
  - /soil@cases.default.soil: random
  - /terrain@cases.default.terrain: grading
  - /soil@cases.level.soil: random
  - /terrain@cases.level.terrain: grading
  - /soil@cases.ramps.soil: random
  - /terrain@cases.ramps.terrain: grading
  - /soil@cases.hard_soil.soil: fixed_soil_random_hard_cap
  - /terrain@cases.hard_soil.terrain: grading
  - _self_

name: grading
cases:
  default: {headline: finished_rmse_m}
  level:
    headline: finished_rmse_m
    terrain: {design: {level_share: 1.0}}
  ramps:
    headline: finished_rmse_m
    terrain: {design: {level_share: 0.2, slope: [0.349, 0.5236]}}
  hard_soil: {headline: finished_rmse_m}

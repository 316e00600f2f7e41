# Thin cuts at the edge of what the machine can do. Each profile case cuts the entry ramp in half of its episodes
# and the exit ramp in the others. Ramps of 60° are steeper than any in training, and so out of distribution.
# The entry ramp begins well inward of the start. At its usual place, one this short ends before the edge touches down.
# These ramps are 3 to 17 cm long, on cells of 5 cm, so their angle moves dwell by a point or two at most. Past an
# exit ramp the target meets the ground, so skimming there counts as dwell.
defaults:
  - /soil@cases.hard_scrape_05cm.soil: fixed_soil_random_hard_cap
  - /terrain@cases.hard_scrape_05cm.terrain: flat
  - /soil@cases.precision_profile_30deg_05cm.soil: random
  - /terrain@cases.precision_profile_30deg_05cm.terrain: flat
  - /soil@cases.precision_profile_45deg_05cm.soil: random
  - /terrain@cases.precision_profile_45deg_05cm.terrain: flat
  - /soil@cases.precision_profile_60deg_05cm.soil: random
  - /terrain@cases.precision_profile_60deg_05cm.terrain: flat
  - /soil@cases.precision_profile_30deg_10cm.soil: random
  - /terrain@cases.precision_profile_30deg_10cm.terrain: flat
  - /soil@cases.precision_profile_45deg_10cm.soil: random
  - /terrain@cases.precision_profile_45deg_10cm.terrain: flat
  - /soil@cases.precision_profile_60deg_10cm.soil: random
  - /terrain@cases.precision_profile_60deg_10cm.terrain: flat
  - _self_

name: stress
cases:
  hard_scrape_05cm:
    headline: in_soil_dwell_5cm
    terrain: {target_depth: 0.05}
  precision_profile_30deg_05cm:
    headline: in_soil_dwell_5cm
    terrain:
      target_depth: 0.05
      entry_angle: 0.5236
      exit_angle: 0.5236
      entry_rim: [-0.5, -0.3]
      parts: {continuing: 0, entry: 1, exit: 1}
  precision_profile_45deg_05cm:
    headline: in_soil_dwell_5cm
    terrain:
      target_depth: 0.05
      entry_angle: 0.7854
      exit_angle: 0.7854
      entry_rim: [-0.5, -0.3]
      parts: {continuing: 0, entry: 1, exit: 1}
  precision_profile_60deg_05cm:
    headline: in_soil_dwell_5cm
    terrain:
      target_depth: 0.05
      entry_angle: 1.0472
      exit_angle: 1.0472
      entry_rim: [-0.5, -0.3]
      parts: {continuing: 0, entry: 1, exit: 1}
  precision_profile_30deg_10cm:
    headline: in_soil_dwell_5cm
    terrain:
      target_depth: 0.1
      entry_angle: 0.5236
      exit_angle: 0.5236
      entry_rim: [-0.5, -0.3]
      parts: {continuing: 0, entry: 1, exit: 1}
  precision_profile_45deg_10cm:
    headline: in_soil_dwell_5cm
    terrain:
      target_depth: 0.1
      entry_angle: 0.7854
      exit_angle: 0.7854
      entry_rim: [-0.5, -0.3]
      parts: {continuing: 0, entry: 1, exit: 1}
  precision_profile_60deg_10cm:
    headline: in_soil_dwell_5cm
    terrain:
      target_depth: 0.1
      entry_angle: 1.0472
      exit_angle: 1.0472
      entry_rim: [-0.5, -0.3]
      parts: {continuing: 0, entry: 1, exit: 1}

# Hard soils and thin cuts are ranked by tracking: ranking them by full buckets would reward digging too deep.
defaults:
  - default
  - /soil@cases.hard_random_scrape_05cm.soil: default_hard_soil_mix
  - /terrain@cases.hard_random_scrape_05cm.terrain: flat
  - /soil@cases.hard_scrape_50cm.soil: fixed_soil_random_hard_cap
  - /terrain@cases.hard_scrape_50cm.terrain: flat
  - /soil@cases.precision_profile_10cm.soil: random
  - /terrain@cases.precision_profile_10cm.terrain: flat
  - /soil@cases.precision_profile_entry45deg_10cm.soil: random
  - /terrain@cases.precision_profile_entry45deg_10cm.terrain: flat
  - /soil@cases.precision_profile_exit45deg_10cm.soil: random
  - /terrain@cases.precision_profile_exit45deg_10cm.terrain: flat
  - _self_

name: leaderboard
cases:
  hard_random_scrape_05cm:
    headline: in_soil_dwell_5cm
    terrain: {target_depth: 0.05}
  hard_scrape_50cm:
    headline: in_soil_abs_error_mean_m  # no cut comes within 5 cm of this target, so dwell would be 0 for all
    terrain: {target_depth: 0.5}
  precision_profile_10cm:
    headline: in_soil_dwell_5cm
    terrain: {target_depth: 0.1}
  precision_profile_entry45deg_10cm:
    headline: in_soil_dwell_5cm
    # At its usual place, a ramp this short would end before the edge touches down.
    terrain: {target_depth: 0.1, entry_angle: 0.7854, entry_rim: [-0.5, -0.3], parts: {continuing: 0, entry: 1}}
  precision_profile_exit45deg_10cm:
    headline: in_soil_dwell_5cm
    terrain: {target_depth: 0.1, exit_angle: 0.7854, parts: {continuing: 0, exit: 1}}

# The usual terrain in ever harder soil. Most targets lie deeper than the machine can cut here, so the headline is
# the distance from the target, and not the share of steps within 5 cm of it.
defaults:
  - /soil@cases.default_hard_soil_mix.soil: default_hard_soil_mix
  - /terrain@cases.default_hard_soil_mix.terrain: mixed
  - /soil@cases.fixed_soil_random_hard_cap.soil: fixed_soil_random_hard_cap
  - /terrain@cases.fixed_soil_random_hard_cap.terrain: mixed
  - /soil@cases.fixed_soil_hard_interp_25.soil: fixed_soil_hard_interp_25
  - /terrain@cases.fixed_soil_hard_interp_25.terrain: mixed
  - /soil@cases.fixed_soil_hard_interp_50.soil: fixed_soil_hard_interp_50
  - /terrain@cases.fixed_soil_hard_interp_50.terrain: mixed
  - /soil@cases.fixed_soil_hard_interp_75.soil: fixed_soil_hard_interp_75
  - /terrain@cases.fixed_soil_hard_interp_75.terrain: mixed
  - /soil@cases.asphalt_like.soil: asphalt_like
  - /terrain@cases.asphalt_like.terrain: mixed
  - _self_

name: hard_soil
cases:
  default_hard_soil_mix: {headline: in_soil_abs_error_mean_m}
  fixed_soil_random_hard_cap: {headline: in_soil_abs_error_mean_m}
  fixed_soil_hard_interp_25: {headline: in_soil_abs_error_mean_m}
  fixed_soil_hard_interp_50: {headline: in_soil_abs_error_mean_m}
  fixed_soil_hard_interp_75: {headline: in_soil_abs_error_mean_m}
  asphalt_like: {headline: in_soil_abs_error_mean_m}

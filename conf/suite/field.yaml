# Cases that really differ, for soil_model=field: in their ground, their delay, or ramps 29 to 87 cm long.
defaults:
  - default
  - /soil@cases.layered.soil: layered
  - /terrain@cases.layered.terrain: mixed
  - /soil@cases.hard_spots.soil: hard_spots
  - /terrain@cases.hard_spots.terrain: mixed
  - /soil@cases.loose_spoil.soil: loose_spoil
  - /terrain@cases.loose_spoil.terrain: mixed
  - /soil@cases.long_delays.soil: random
  - /terrain@cases.long_delays.terrain: mixed
  - /soil@cases.tall_ramps_30deg.soil: random
  - /terrain@cases.tall_ramps_30deg.terrain: flat
  - /soil@cases.tall_ramps_45deg.soil: random
  - /terrain@cases.tall_ramps_45deg.terrain: flat
  - /soil@cases.tall_ramps_60deg.soil: random
  - /terrain@cases.tall_ramps_60deg.terrain: flat
  - _self_

name: field
robustness: true
cases:
  layered: {headline: success_rate}
  hard_spots: {headline: success_rate}
  loose_spoil: {headline: success_rate}
  long_delays: {headline: success_rate, delay: [0.35, 0.6], out_of_distribution: true}
  tall_ramps_30deg:
    headline: success_rate
    terrain:
      target_depth: 0.5
      entry_angle: 0.5236
      exit_angle: 0.5236
      entry_rim: [-0.5, -0.3]
      exit_foot: [1.0, 1.4]
      parts: {continuing: 0, entry: 1, exit: 1}
  tall_ramps_45deg:
    headline: success_rate
    terrain:
      target_depth: 0.5
      entry_angle: 0.7854
      exit_angle: 0.7854
      entry_rim: [-0.5, -0.3]
      exit_foot: [1.0, 1.4]
      parts: {continuing: 0, entry: 1, exit: 1}
  tall_ramps_60deg:
    headline: success_rate
    terrain:
      target_depth: 0.5
      entry_angle: 1.0472
      exit_angle: 1.0472
      entry_rim: [-0.5, -0.3]
      exit_foot: [1.0, 1.4]
      parts: {continuing: 0, entry: 1, exit: 1}

# Soft ground with blocks in it that no map shows. It needs soil_model=field.
defaults: [soft, _self_]

name: hard_spots
hard_spots:
  count: 6
  depth: [0.0, 0.6] # m
  thickness: [0.2, 0.5] # m
  added_cohesion: [100000, 300000] # Pa

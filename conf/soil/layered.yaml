# Soft ground over a buried hardpan. It needs soil_model=field.
defaults: [soft, _self_]

name: layered
layers:
  hardpan:
    depth: [0.15, 0.6] # m
    thickness: [0.15, 0.5] # m
    added_cohesion: [60000, 150000] # Pa

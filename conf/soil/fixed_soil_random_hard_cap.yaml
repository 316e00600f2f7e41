# Every parameter at the top of `random`.
name: fixed_soil_random_hard_cap
cohesion: 105000
adhesion: 105000
friction_angle: 0.8
tool_friction_angle: 0.4
unit_weight: 22000
cavity_factor: 300

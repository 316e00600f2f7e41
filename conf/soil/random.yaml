# Each episode draws uniformly from the ranges reported for Egli et al. 2022. A number in place of a range fixes it.
name: random
cohesion: [0, 105000] # Pa
adhesion: [0, 105000] # Pa, and at most the episode's cohesion
friction_angle: [0.3, 0.8] # rad
tool_friction_angle: [0.2, 0.4] # rad
unit_weight: [17000, 22000] # N/m³
cavity_factor: [0, 300]

defaults: [random, _self_]
name: stiff_clay
cohesion: [60000, 90000]
friction_angle: 0.35

# The actor sees the truth, and the surface as it is at every step. See docs/sensors.md.
name: ideal

angle: {noise: 0.0, bias: 0.0, gain_error: 0.0, latency: [0.0, 0.0]}
velocity: {noise: 0.0, bias: 0.0, gain_error: 0.0, latency: [0.0, 0.0]}
torque: {noise: 0.0, bias: 0.0, gain_error: 0.0, latency: [0.0, 0.0]}
fill: {noise: 0.0, bias: 0.0, gain_error: 0.0, latency: [0.0, 0.0]}

ground: {noise: 0.0, bias: 0.0, gain_error: 0.0}
target: {noise: 0.0, bias: 0.0, gain_error: 0.0}
scan_interval: 0.0

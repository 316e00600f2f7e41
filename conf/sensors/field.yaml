# The sensors of an instrumented machine. docs/sensors.md says which values are estimates.
# None follows the machine's size, since a small machine carries the same instruments.
name: field

angle: {noise: 0.0005, bias: 0.002, gain_error: 0.0005, latency: [0.01, 0.05]}  # rad
velocity: {noise: 0.01, bias: 0.002, gain_error: 0.02, latency: [0.02, 0.08]}  # rad/s
torque: {noise: 0.03, bias: 0.02, gain_error: 0.1, latency: [0.02, 0.08]}  # shares of the joint's effort
fill: {noise: 0.02, bias: 0.02, gain_error: 0.2, latency: [0.1, 0.3]}  # shares of the bucket's capacity

ground: {noise: 0.01, bias: 0.03, gain_error: 0.01}  # m
target: {noise: 0.0, bias: 0.01, gain_error: 0.0}  # m; a design is smooth, but the machine's own height is uncertain
scan_interval: null  # one scan, before the scoop

# Ground made of radial basis functions. Half of the targets are RBF surfaces and half are trench profiles.
name: mixed
profile_share: 0.5
target_depth: [0.05, 0.8] # m
depth_variation: 0.3
ground:
  bumps: 6
  bump_width: [0.5, 1.2] # m
  relief: [0.02, 0.2] # m
  level: [-0.15, 0.15] # m
parts: {continuing: 1, entry: 1, exit: 1}
entry_angle: [0.5235, 0.7855] # rad: 30° to 45°
exit_angle: [0.5235, 0.7855]
entry_rim: [-0.1, 0.2] # m
exit_foot: [1.5, 2.2] # m

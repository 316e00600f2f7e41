# @package _global_
# A tracked machine with real hydraulics and sensors, in soil with layers, hard spots, spoil and a share of hard ground.
defaults:
  - override /machine: tracked_22t
  - override /sensors: field
  - override /soil_model: field
  - override /soil: field
  - override /curriculum: brisk
  - override /agent: annealed
  - override /suite: field

max_iterations: 500
task:
  rewards:
    negative: {weight: -4.0}
    desired_partial: {weight: -1.5} # it is no success, and was the commonest failure
    hasty_exit: {kind: dense, weight: -0.6, threshold: 0.7}

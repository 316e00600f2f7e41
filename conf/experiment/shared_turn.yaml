# @package _global_
# One policy turns the cabin and digs.
defaults:
  - override /task: m445_excavation_shared_turn_w_cabin
  - override /soil: default_hard_soil_mix

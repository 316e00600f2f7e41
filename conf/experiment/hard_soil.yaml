# @package _global_
# Normal soil, with the hard cap in one episode of ten.
defaults:
  - override /soil: default_hard_soil_mix

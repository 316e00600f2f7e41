# @package _global_
# Normal soil alone.
defaults:
  - override /soil: random

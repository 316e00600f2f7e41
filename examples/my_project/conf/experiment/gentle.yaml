# @package _global_
defaults:
  - override /soil: stiff_clay
  - override /machine: strong_stick

task:
  rewards:
    hard_push: {func: "my_terms:hard_push", kind: dense, weight: -0.2, threshold: 50000}

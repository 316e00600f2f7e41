# @package _global_
# Learns the scoop as four stages, each with its own rewards. docs/reference/keys.md explains the keys.
defaults:
  - override /soil: default_hard_soil_mix

task:
  # These are paid in every stage. The stages take over the others.
  rewards:
    approach: null
    fill: null
    curl_when_ready: null
    lift_when_ready: null
    tracking: null
  staged_reward:
    stages:
      - name: approach
        rewards:
          approach: {kind: potential, weight: 1.0}
        gate: {depth_above: 0.01}
        bonus: 0.2
      - name: cut
        rewards:
          fill: {kind: potential, weight: 4.0}
          tracking: {kind: dense, weight: 0.3, threshold: 0.05}
        gate: # any one line opens it, when all of that line holds
          - {fill_above: 0.95}
          - {fill_above: 0.35, reach_below: 3.6}
        bonus: 0.5
      - name: curl
        rewards:
          fill: {kind: potential, weight: 4.0}
          curl: {kind: potential, weight: 2.0}
        gate: {curl_above: 0.0}
        bonus: 0.5
      - name: lift
        rewards:
          fill: {kind: potential, weight: 4.0}
          curl: {kind: potential, weight: 2.0}
          lift: {kind: potential, weight: 2.0}

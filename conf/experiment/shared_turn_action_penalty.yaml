# @package _global_
# A sweep: what does smoothness cost? Read it with `mode=compare sweep=NAME`.
defaults: [shared_turn, _self_]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task.rewards.action_rate.weight: 0.0, -0.01, -0.1

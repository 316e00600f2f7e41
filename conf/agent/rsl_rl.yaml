# The default sizes, learned by rsl_rl's own PPO class, unchanged. docs/training.md lists what differs.
defaults: [default, _self_]

name: rsl_rl
algorithm: rsl_rl

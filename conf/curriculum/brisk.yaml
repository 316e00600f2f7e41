# `adaptive` in 20 steps and not 34.
defaults: [adaptive, _self_]

step: 5

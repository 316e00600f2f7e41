# TensorBoard only.
defaults:
  - auto
  - _self_

name: tensorboard

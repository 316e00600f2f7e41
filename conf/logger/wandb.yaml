# TensorBoard and W&B. Without a key or a network, W&B records offline.
defaults:
  - auto
  - _self_

name: wandb

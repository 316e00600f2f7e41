# Small networks that learn in minutes on a CPU.
name: default
actor_layers: [64, 64]
critic_layers: [64, 64]
activation: relu
memory: null
normalize_observations: false
initial_std: 0.4

algorithm: hardpan
steps_per_env: 24
epochs: 2
minibatches: 8
learning_rate: 0.001
schedule: adaptive
desired_kl: 0.015
clip: 0.2
entropy_coef: 0.005
value_coef: 1.0
max_grad_norm: 1.0
gamma: 0.99
lam: 0.95

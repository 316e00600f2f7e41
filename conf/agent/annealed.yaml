# The default networks, with a learning rate that starts high and falls to zero, so that the last checkpoint has settled.
defaults: [default, _self_]

name: annealed
initial_std: 0.3
minibatches: 12
learning_rate: 0.003
schedule: linear
lam: 0.9

# The level rises evenly, whatever the policy does.
name: linear
level: 0
iterations: 150

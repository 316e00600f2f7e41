# The everyday benchmark. The other contracts change only its size, and `field` its world.
name: fast
num_envs: 128
steps: 180  # of 0.15 s; each env plays steps // 150 whole episodes, and at least one
seed: 0
level: 100
robustness: false
sensors: null  # an option of that group, like the next; null leaves it to the policy
soil_model: null

# Joints that swing more of the machine's mass count for more in the action-rate cost.
action_rate_weights:
  J_TURN: 2.0
  J_BOOM: 2.0
  J_STICK: 1.0
  J_TELE: 1.0
  J_EE_PITCH: 0.5

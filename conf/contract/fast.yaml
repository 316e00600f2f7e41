# The everyday benchmark. The other contracts change only its size.
name: fast
num_envs: 128
steps: 180  # of 0.15 s; each env plays steps // 150 whole episodes, and at least one
seed: 0
level: 100
robustness: false

# Joints that swing more of the machine's mass count for more in the action-rate cost.
action_rate_weights:
  J_TURN: 2.0
  J_BOOM: 2.0
  J_STICK: 1.0
  J_TELE: 1.0
  J_EE_PITCH: 0.5

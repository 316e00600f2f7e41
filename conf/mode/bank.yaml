defaults:
  - override /contract: replay
  - override /terrain: rbf

action: null
policy: null
bank: null
batch: null
scoring_share: 0.25
min_moved_m3: 0.05
tolerated_loss: 0.03

# Collecting plays as many episodes as the contract's benchmark does, on other ground.
num_envs: ${contract.num_envs}
seed: ${contract.seed}

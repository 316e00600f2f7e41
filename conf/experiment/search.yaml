# @package _global_
# Optuna looks for the PPO settings that learn the most in a third of the usual budget. Run it with -m.
defaults:
  - override /hydra/sweeper: optuna

max_iterations: 100

hydra:
  sweeper:
    n_trials: 24
    n_jobs: 4 # drawn together, and on a cluster run together
    sampler: {seed: 0, n_startup_trials: 8}
    params:
      agent.desired_kl: tag(log, interval(0.004, 0.05))
      agent.entropy_coef: tag(log, interval(0.0005, 0.02))
      agent.initial_std: interval(0.2, 0.8)

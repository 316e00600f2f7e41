# A run that has played fewer episodes at level 100 is too early to judge: curves mark it, and promotion refuses it.
episodes_to_judge: 40000

# What a checkpoint can be the team's best at. A team adds its own in conditions.yaml, in its ledger folder.
# A policy for a task or machine of one's own also has a condition of that name, which needs no entry.
conditions:
  default: {task: fee_excavation, suite: default, contract: fast}
  hard_soil: {task: fee_excavation, suite: hard_soil, contract: fast}
  leaderboard: {task: fee_excavation, suite: leaderboard, contract: fast}
  stress: {task: fee_excavation, suite: stress, contract: fast}
  shared_turn: {task: m445_excavation_shared_turn_w_cabin, suite: default, contract: fresh}
  # Those of +experiment=field and +experiment=grading. The names `field` and `grading` are taken by implied ones.
  field_digging: {task: fee_excavation, suite: field, contract: field, machine: tracked_22t}
  field_grading: {task: grading, suite: grading, contract: field, machine: tracked_22t}

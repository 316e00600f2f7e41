# Upper bounds under `smoke=true`. A value that is already smaller stays.
num_envs: 64
max_iterations: 3
task:
  starts:
    count: 256
contract:
  num_envs: 16
  steps: 150
workspace:
  max_scoops: 3
episodes: 8 # of an audit

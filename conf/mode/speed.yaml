parts: [steps, training, good_policy, start_up, memory]
env_counts: [4096, 40960]
thread_counts: [1]
repeats: 5
seconds: 0.2
seeds: [0, 1, 2]
cold_start: true

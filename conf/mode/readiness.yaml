policy: null
audit: null
episodes: 20
level: 100
show: [0]

oracles:
  entry_seconds: 1.5
  entry_fill: 0.02
  jitter: 0.05
  delay_seconds: 1.5
  offsets: [-20, -10, 0, 10, 20]

thresholds:
  approach: null
  fill: null
  phase: null
  value: null
  time: null

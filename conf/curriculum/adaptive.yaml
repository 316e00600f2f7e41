# The level rises while most episodes end with a finished scoop.
name: adaptive
level: 0
step: 3
finish_share: 0.6
min_episodes: 200

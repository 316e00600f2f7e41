# Only metrics.jsonl.
defaults:
  - auto
  - _self_

name: none

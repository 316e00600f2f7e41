# Normal soil, on every kind of ground that training sees.
defaults:
  - /soil@cases.default.soil: random
  - /terrain@cases.default.terrain: mixed
  - _self_

name: default
cases:
  default:
    headline: success_rate

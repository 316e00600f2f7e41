# A GRU ahead of the actor, which can infer hardness from history. The critic sees the soil and needs none.
defaults: [default, _self_]

name: recurrent
memory: 64
actor_layers: [64]

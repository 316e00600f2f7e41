# Spoil, tipped on normal ground. It needs soil_model=field.
defaults: [random, _self_]

name: loose_spoil
loose_cover: [0.3, 1.0] # m

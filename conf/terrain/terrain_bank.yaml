# Partly dug ground from a verified bank: terrain.bank=PATH. Benchmarks get its scoring entries, training the others.
defaults: [mixed, _self_]

name: terrain_bank
bank: null
bank_share: 1.0

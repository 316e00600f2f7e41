# A verified bank, mixed with the fresh ground of `mixed`: terrain.bank=PATH.
defaults: [mixed, _self_]

name: bank_mix
bank: null
bank_share: 0.5

defaults: [mixed, _self_]

name: rbf
profile_share: 0.0

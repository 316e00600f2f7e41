defaults: [mixed, _self_]

name: profile
profile_share: 1.0

defaults: [generic_14t, _self_]
name: strong_stick
joints:
  J_STICK: {effort: 300000}

# The shared-turn task with the angle of attack shown to the critic alone.
defaults: [m445_excavation_shared_turn_w_cabin, _self_]

name: m445_excavation_shared_turn_w_cabin_no_aoa_actor
observations:
  policy:
    angle_of_attack: null
  privileged:
    angle_of_attack: {scale: 1.5}

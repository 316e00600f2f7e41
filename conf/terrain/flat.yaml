# Level ground over a level target, so that the cut is as deep as `target_depth` all along. `parts` brings in the ramps.
defaults: [profile, _self_]

name: flat
depth_variation: 0.0
ground: {relief: 0.0}
parts: {continuing: 1, entry: 0, exit: 0}

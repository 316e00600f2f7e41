# A general-purpose bucket. All figures are estimates.
length: 0.516
mass: 64
centre: 0.5
width: 0.424
capacity: 0.05
load_centre: 0.65
plate_angle: 0.9
plate_length: 0.29
teeth_area: 0.00061
surcharge_share: 0.25
spill_rake: 0.7
spill_time: 1.0

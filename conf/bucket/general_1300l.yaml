# A general-purpose bucket. The capacity is the Cat 323's, and the rest are estimates.
length: 1.53
mass: 720
centre: 0.5
width: 1.25
capacity: 1.3
load_centre: 0.65
plate_angle: 0.9
plate_length: 0.86
teeth_area: 0.0054
surcharge_share: 0.25
spill_rake: 0.7
spill_time: 1.0

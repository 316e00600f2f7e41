# A general-purpose bucket. The mass is the ZX120's, and the rest are estimates.
length: 1.11
mass: 386
centre: 0.5
width: 0.91
capacity: 0.5
load_centre: 0.65
plate_angle: 0.9
plate_length: 0.62
teeth_area: 0.0028
surcharge_share: 0.25
spill_rake: 0.7
spill_time: 1.0

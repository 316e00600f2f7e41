policy: null
policies: null
finish_policies: null
seeds: null
resume: null
from_scoop: null
problem: null
change: null
reason: null

workspace:
  target: null # a site file, in place of the design's profile
  survey: null # a site file, in place of level ground: GeoTIFF, ESRI ASCII grid, LandXML or CSV
  line: null # [[E, N], [E, N]]: where on the survey to dig, from the first point to the second
  finish_policy: null # grades what `policy` leaves
  design:
    length: null # m; a trench this long, in place of near and far
    depth: 0.6 # m below the machine's footing
    near: 3.0 # m from the turn axis to each rim
    far: 6.4
    entry_angle: 0.5236 # rad: the far wall, 30°
    exit_angle: 0.5236
    width: null # m; null is the bucket's, and a wider one makes a pit
  tolerance: 0.05 # m
  accepted_share: 0.9
  dump_seconds: 10
  travel_speed: 0.8 # m/s
  margin: 0.1 # m that `policy` leaves for finish_policy
  max_scoops: 200 # more for a long job, unless you set it
  planner:
    reach: [3.6, 6.6] # m
    spacing: 0.1 # m
    stroke: 2.5 # m
    lead_in: 0.25 # m
    min_progress_m3: 0.005
    patience: 6

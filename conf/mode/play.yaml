policy: null
policies: null
results: null
trajectory: null
case: null
episode: 0
level: null

viewer: video
debug_vis: false
snapshots: []
gif: false
output_dir: null
port: 8080
width: 1280
fps: 20
gif_width: 800
gif_fps: 10

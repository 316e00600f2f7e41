defaults: [/ros_names@ros, _self_]

role: null
policy: null
lockstep: false
episodes: null
depth_margin: null
timeout: null
bearing: 0.0

defaults: [/ros_names@ros, _self_]

policy: null
bag: null
episodes: 4
tolerance: 0.001
depth_margin: null
timeout: null
bearing: 0.0

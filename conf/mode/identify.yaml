defaults: [/ros_names@ros, _self_]

logs: null
output: null

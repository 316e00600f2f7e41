# TensorBoard, and W&B when you are logged in.
name: auto
entity: null # W&B team; null is your default one
project: hardpan
group: null # null groups the runs of a sweep under its name
timeout: 20 # [s] longest wait for W&B, when it starts and when it finishes

"""A policy and the simulator on ROS 2, and bags. Only `session.py` imports rclpy, and only when a node starts."""

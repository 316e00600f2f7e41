"""Pictures of trajectories: frames, video and the 3-D viewer."""

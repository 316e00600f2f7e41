"""Showing things: tables, and trajectories as frames, video and a 3-D view."""

H264_SUFFIX, VP9_SUFFIX, PLAIN_SUFFIX = "_h264.mp4", "_vp9.webm", ".mp4"

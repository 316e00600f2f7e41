"""The reward audit: whether digging pays more than the ways around it."""

"""What to dig next, and from where."""

"""What is measured of an episode, and how episodes add up."""

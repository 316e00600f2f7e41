"""How success falls as delay, noise and cohesion go beyond the training range."""

"""`mode=identify`: a machine's hydraulics, fitted to logs of its commands and joint positions."""

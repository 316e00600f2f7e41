"""The digging task as a vector env."""

"""Small functions for kernels, where Warp's own are slow on a CPU or missing."""

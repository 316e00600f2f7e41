# A slice of soil as particles, on Newton's material point solver: a slow second opinion. See docs/particles.md.
name: particles
voxel: null # m; null is a sixteenth of the bucket's length
time_step: 0.05 # s, at most; soil and arm are solved together once in this time
iterations: 1000 # at most, in one solve
tolerance: 0.005 # of strain, in the worst voxel. A solve that ends above it is counted

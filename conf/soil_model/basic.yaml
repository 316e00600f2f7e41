# A height map, and an analytic law for the force on the bucket. See docs/physics.md.
name: basic

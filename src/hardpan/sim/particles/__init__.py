"""`soil_model=particles`: a slice of soil in plane strain, on Newton's material point solver.

The soil is rigid until it yields, by Mohr–Coulomb with the episode's cohesion, friction angle and unit weight. It does
not dilate, and keeps its cohesion and adhesion once cut. Each particle has its own values, which gives layers, hard
spots and loose cover. `cavity_factor` is not used, and nothing is fitted to another model.

The slice is one voxel thick, and forces and volumes are multiplied by the bucket's width. It reaches a bucket's length
beyond each end of the map, and a quarter of one below the deepest target and its overshoot. Beneath that lies rock.

The bucket is a steel shell with a sharp edge and no teeth. All of it meets the soil with the tool friction angle, and
its inside also with adhesion. The soil's force and work leave out the payload's weight, and `failure_angle` is 0.

In a start in mid-cut the load leans on the face. What lies over the edge counts as ground from the first step, which
can be half of a small load.
"""

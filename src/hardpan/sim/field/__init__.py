"""`soil_model=field`: the basic model's cut, in ground that is conserved, layered, and felt by the whole bucket.

Volumes count soil as it lay in the ground, so a bucket holds no less of it for its swell. A start holds only heights:
soil above the undisturbed ground is then loose, and all else firm.

The back is the outline that particles and pictures use. Eight points along it read the map, and each that lies deeper
than 1.5% of the bucket's length can push. It has no friction, and is stopped but never pushed out.
"""

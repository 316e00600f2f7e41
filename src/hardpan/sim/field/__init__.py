"""`soil_model=field`: the basic model's cut, in ground that is conserved, layered, and felt by the whole bucket."""

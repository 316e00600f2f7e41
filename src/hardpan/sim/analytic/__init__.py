"""`soil_model=basic`: contact and the cut on a height map, and the step that `soil_model=field` shares."""

"""`soil_model=particles`: a slice of soil in plane strain, on Newton's material point solver."""

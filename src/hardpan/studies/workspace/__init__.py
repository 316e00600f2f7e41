"""A whole trench or pit, dug scoop by scoop on ground that lasts."""

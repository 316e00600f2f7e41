"""Types, units and valid ranges of every config key. The defaults stand in `conf/` alone."""

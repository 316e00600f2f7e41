"""Ground and design from config or from site files, and the finished surface back in a site file."""

"""Train, benchmark and track policies that dig with an excavator."""

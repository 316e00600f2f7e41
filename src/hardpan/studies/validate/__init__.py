"""`mode=validate`: the soil models beside measurements."""

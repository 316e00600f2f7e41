"""The simulator: the machine, soil laws, terrain, and the soil models behind `backend.py`."""

"""The same training, computed faster. `stepper.py` is the only way in."""

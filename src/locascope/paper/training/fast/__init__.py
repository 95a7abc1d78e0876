"""The same training, computed faster."""

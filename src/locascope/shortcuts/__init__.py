"""Ways in which a score can be good for the wrong reason."""

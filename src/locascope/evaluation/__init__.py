"""The table of predictions, and what follows from it."""

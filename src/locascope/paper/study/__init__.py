"""A grid of runs: describing it, planning it and running it."""

"""Deza et al. 2021: its presets, its claims, its theory experiments and its filters."""

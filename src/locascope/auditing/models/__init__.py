"""Trained models, from wherever people have them."""

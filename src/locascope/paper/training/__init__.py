"""The one training loop, its recipe, and the fast paths behind it."""

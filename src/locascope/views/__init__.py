"""What is left of an image once something is taken away."""

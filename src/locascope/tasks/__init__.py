"""What a network is asked to tell from an image, and how it is scored."""

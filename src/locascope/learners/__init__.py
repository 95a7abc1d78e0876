"""Whatever turns images into predictions."""

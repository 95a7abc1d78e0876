"""What a user should know about a dataset before training on it."""

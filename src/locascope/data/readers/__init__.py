"""One reader for each form that a dataset is kept in. Each yields a `Source`."""

"""`audit`: the dashed curves of a model that is already trained."""

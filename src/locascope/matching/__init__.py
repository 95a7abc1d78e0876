"""Finding copies and near copies from the values alone, in nearly linear time."""

"""Long recordings: reading them a stretch at a time, and cutting them into windows."""

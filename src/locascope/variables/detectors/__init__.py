"""What finds marks and frames in images. The checks decide what to say about them."""

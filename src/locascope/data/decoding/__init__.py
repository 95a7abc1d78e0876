"""Reading one file, at its full depth and the right way up."""

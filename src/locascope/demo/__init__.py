"""`locascope demo`, and the generated images that it runs on."""

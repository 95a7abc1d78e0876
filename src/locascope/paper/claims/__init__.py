"""The paper's claims as tests, and their outcomes on a study's results."""

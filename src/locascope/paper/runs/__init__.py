"""Single runs: their identity, their files, and carrying them out."""

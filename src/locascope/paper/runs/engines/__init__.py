"""Placing runs on processes and machines. Correctness lives in the output folder."""

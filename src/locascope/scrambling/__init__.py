"""Permutations of the pixels that disturb locality at a chosen scale."""

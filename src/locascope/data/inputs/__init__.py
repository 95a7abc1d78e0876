"""New data for a fitted model: every form that loading takes, with or without its labels.

The readers are those of loading. But nothing is left out or joined, and nothing stops the others:
an input that cannot be read keeps its place, with what is wrong as its content.
"""

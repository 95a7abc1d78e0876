"""The experiments of the paper's first section and of its Appendix D."""

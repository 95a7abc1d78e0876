"""Appendix C: what the first layer's filters look like."""

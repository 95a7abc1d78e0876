"""Stylized and texture images by adaptive instance normalisation (AdaIN)."""

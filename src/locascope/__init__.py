"""Measure how much a visual task depends on locality and hierarchy."""

import lazy_loader

from locascope.support.untouched import leaving_no_trace

# The names in __init__.pyi are imported on first use, so that the command starts without torch.
_imported, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = leaving_no_trace()(_imported)

"""Attention multiple-instance learning with depth context."""

import lazy_loader

# Each name in __init__.pyi is imported at its first use, so metrics and the choice of sections cost no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

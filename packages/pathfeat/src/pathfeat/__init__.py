"""Pathology patches to features: encoders, devices and a feature store."""

import lazy_loader

# Each name in __init__.pyi is imported at its first use, so only what needs torch waits for it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Pathology files to pixels: volumes, slides, annotations, tissue, patches, normalisation and false colour."""

import lazy_loader

# Each name in __init__.pyi is imported at its first use, so a file costs only the libraries its format needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

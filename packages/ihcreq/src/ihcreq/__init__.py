"""From the tiles of an H&E slide to a request for immunohistochemistry."""

import lazy_loader

# Each name in __init__.pyi is imported at its first use, so only what needs torch waits for it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

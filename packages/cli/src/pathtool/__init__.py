"""Find the sections of a 3D biopsy that a pathologist must read, and request IHC for ambiguous slides."""

import lazy_loader

# Each name in __init__.pyi is imported at its first use, so `import pathtool` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

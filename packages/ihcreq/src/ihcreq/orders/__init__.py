"""From a request to an order in the laboratory's system, at most once. It needs the `orders` extra, and no torch."""

import lazy_loader

try:
    import filelock  # noqa: F401
    import hl7  # noqa: F401
    import pydantic  # noqa: F401
except ImportError as error:
    raise ImportError('Orders need an extra. In a clone, run: pip install "./packages/ihcreq[orders]"') from error

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

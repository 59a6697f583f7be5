"""From a request to an order in the laboratory's system, at most once. It needs the `orders` extra, and no torch."""

try:
    import filelock  # noqa: F401
    import hl7  # noqa: F401
    import pydantic  # noqa: F401
except ImportError as error:
    raise ImportError('Orders need an extra. In a clone, run: pip install "./packages/ihcreq[orders]"') from error

"""The package's one error."""


class PathfeatError(Exception):
    """Features cannot be made or read. The message names the cause and the remedy."""

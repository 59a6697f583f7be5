"""The package's one error."""


class IhcreqError(ValueError):
    """Slides, settings or a saved model cannot be used. The message names the cause and the remedy."""

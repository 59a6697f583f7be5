"""The package's one error."""


class Mil3dError(ValueError):
    """Bags, labels, settings or a saved model cannot be used. A `ValueError`, as scikit-learn expects."""

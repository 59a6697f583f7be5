"""Bags to classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from mil3d.adapting import adapt
from mil3d.errors import Mil3dError
from mil3d.estimator import MILEstimator
from mil3d.labels import checked_classes
from mil3d.objectives import CrossEntropy, Floats, Objective


@dataclass(eq=False, repr=False, kw_only=True)
class MILClassifier(ClassifierMixin, MILEstimator):  # type: ignore[misc]
    """Bags to classes. `MILEstimator` describes bags and the other parameters.

    Parameters:
        class_weight: "balanced" takes all classes as equally common, however rare. None takes them as common as
            they are in training, and a dict from label to weight multiplies that.
        temperature: divides the logits when predicting. Above 1, it softens probabilities.
        high_risk: the labels whose probabilities add up to the risk. None is 1 of 0/1 labels.
    """

    class_weight: str | Mapping[Any, float] | None = "balanced"
    temperature: float = 1.0
    high_risk: Sequence[Any] | None = None

    _KIND = "MILClassifier"
    _RISK_IS_PROBABILITY = True

    def predict(self, X: Any) -> NDArray[Any]:
        probabilities = self.predict_proba(X)
        labels: NDArray[Any] = self.classes_[probabilities.argmax(1)]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """(bags, classes), in the order of `classes_`."""
        return MILEstimator.predict(self, X)

    def predict_risk(self, X: Any) -> Floats:
        """(bags,): the summed probability of the high-risk labels."""
        return self.risk(self.predict_proba(X))

    def risk(self, probabilities: Floats) -> Floats:
        """Sum the high-risk columns of `probabilities`, (..., classes)."""
        labels = self.classes_.tolist()
        if self.high_risk is None and set(labels) != {0, 1}:
            raise Mil3dError(f"Which of {labels} is high risk cannot be guessed. Set high_risk=[...].")
        risky = [1] if self.high_risk is None else np.atleast_1d(self.high_risk).tolist()
        if not set() < set(risky) < set(labels):
            raise Mil3dError(f"high_risk is {risky}, but must be some, not all, of {labels}.")
        summed: Floats = probabilities[..., [label in risky for label in labels]].sum(-1)
        return summed

    def adapted(self, X: Any, y: ArrayLike) -> "MILClassifier":
        """A new model for another site, from this one and a few dozen of that site's labelled bags.

        The features are brought into register, the networks are fine-tuned, and a ridge model on the local bags
        joins in. What is familiar becomes the local bags, and `temperature` returns to 1.
        """
        return adapt(self, X, y)

    def _labels(self, y: Any, count: int) -> NDArray[Any]:
        return checked_classes(y, count)

    def _objective(self, labels: NDArray[Any], weights: Floats) -> Objective:
        self.classes_, columns = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise Mil3dError(f"Every bag has the label {self.classes_[0]}. Training needs at least two classes.")
        weights = np.multiply(weights, self._class_weights(np.bincount(columns, weights))[columns])
        return CrossEntropy(np.eye(len(self.classes_))[columns], weights / weights.mean(), columns)

    def _class_weights(self, totals: NDArray[Any]) -> Floats:
        if self.class_weight == "balanced":
            return np.asarray(1 / totals)
        given, labels = self.class_weight or {}, self.classes_.tolist()
        if isinstance(given, str) or not all(label in labels and 0 < given[label] < np.inf for label in given):
            raise Mil3dError(f'`class_weight` is {given!r}. Give "balanced", None, or weights above 0 for {labels}.')
        return np.array([given.get(label, 1.0) for label in labels])

    def _scores(self, outputs: Floats) -> Floats:
        return outputs / self.temperature

    def _predictions(self, outputs: Floats) -> Floats:
        return np.asarray(softmax(self._scores(outputs), -1))

    def _risk(self, outputs: Floats) -> Floats:
        return self.risk(self._predictions(outputs))

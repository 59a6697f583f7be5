"""The scikit-learn estimator."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from mil3d.attention import Slices
from mil3d.bags import Bags
from mil3d.errors import Mil3dError
from mil3d.network import MILNetwork, pack
from mil3d.profile import DepthProfile, slide_window
from mil3d.saving import read_model, write_model
from mil3d.scaling import FeatureRange
from mil3d.training import Member, Schedule, seeded, survey_features, train
from mil3d.windows import window_indices, window_offsets, with_stand_ins

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Explanation:
    """One bag's prediction, and what it rests on. All but `spread` are means over the members."""

    probabilities: Floats
    """(classes,)."""
    spread: Floats
    """(classes,): the standard deviation of the probabilities between members."""
    attention: list[Floats]
    """For each slice, its patches' attention, which sums to 1. Empty for a missing slice."""
    slice_weights: Floats
    """(slices,): each slice's weight in the window. NaN under `rnn`."""
    evidence: Floats
    """(slices, classes): each slice's share of the logits; the shares add up to them. NaN under `rnn`."""
    own_probabilities: Floats
    """(slices, classes): each slice judged alone. NaN for a missing slice."""


class MILClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Gated-attention multiple-instance learning, with optional context from neighbouring slices.

    A bag is a (patches, features) array; or a list of them for a slice with its neighbours, in depth order,
    the slice of interest at `len // 2` and None for a missing one; or a function that returns either.

    Parameters:
        pooling: how slices are joined: centred, or the papers' none, naive, average, rnn, weighted or tanh.
        neighbours, reach_um: the window that `risk_profile` slides. Build training bags with the same one.
        hidden, attention, dropout: the network's widths, and its dropout in training.
        epochs: None is 15, or up to 50 where that would be under 100 steps.
        max_patches: train on a fresh random sample of at most this many patches of each slice.
        members: how many networks are trained, from different seeds, and averaged.
        temperature: divides the logits when predicting. Above 1, it softens probabilities.
        high_risk: the labels whose probabilities add up to the risk. None is 1 of 0/1 labels.
    """

    def __init__(
        self,
        pooling: str = "centred",
        *,
        neighbours: int = 2,
        reach_um: float = 80.0,
        hidden: int = 256,
        attention: int = 128,
        dropout: float = 0.25,
        epochs: int | None = None,
        batch_size: int = 8,
        learning_rate: float = 5e-4,
        weight_decay: float = 1e-2,
        max_patches: int | None = None,
        members: int = 1,
        temperature: float = 1.0,
        high_risk: Sequence[Any] | None = None,
        device: str | torch.device = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.pooling = pooling
        self.neighbours = neighbours
        self.reach_um = reach_um
        self.hidden = hidden
        self.attention = attention
        self.dropout = dropout
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_patches = max_patches
        self.members = members
        self.temperature = temperature
        self.high_risk = high_risk
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train on bags `X` and their labels `y`. Classes are drawn equally often, however rare."""
        bags = Bags(X)
        for member in self.prepare(bags, y):
            train(member, bags, self.schedule())
        return self

    def prepare(self, bags: Bags, y: ArrayLike) -> list[Member]:
        """The first half of `fit`: check everything, and make the untrained members."""
        for name in ("hidden", "attention", "epochs", "batch_size", "max_patches", "members", "temperature"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise Mil3dError(f"{name} must be above 0, not {value}.")
        labels = np.asarray(y)
        if labels.shape != (len(bags),):
            raise Mil3dError(f"There are {len(bags)} bags, but labels of shape {labels.shape}. Give one a bag.")
        check_classification_targets(labels)
        classes, targets = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise Mil3dError(f"Every bag has the label {classes[0]}. Training needs at least two classes.")
        self.classes_, self.n_features_in_ = classes, bags.width
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.members).tolist()
        self.feature_range_ = survey_features(bags, np.random.default_rng(seeds[0]))
        members = []
        for seed in seeds:
            with seeded(seed, torch.device("cpu")):
                network = self._new_network().to(self.device)
            members.append(Member(network, np.arange(len(bags)), targets, self.feature_range_, seed))
        self.networks_ = nn.ModuleList(member.network for member in members)
        return members

    def schedule(self) -> Schedule:
        """The training settings as one record."""
        rates = (self.learning_rate, self.weight_decay)
        return Schedule(self.epochs, self.batch_size, *rates, self.max_patches, self.pooling == "none")

    def predict(self, X: Any) -> NDArray[Any]:
        probabilities = self.predict_proba(X)
        labels: NDArray[Any] = self.classes_[probabilities.argmax(1)]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """(bags, classes), in the order of `classes_`."""
        return np.array([explanation.probabilities for explanation in self.explain(X)])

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

    def explain(self, X: Any) -> list[Explanation]:
        """Each bag's probabilities, with their spread, the attention and each slice's evidence."""
        explanations = []
        for mask, members in self._attend(X):
            present = np.asarray(mask.any(-1))
            parts = zip(*(self._judge(network, *found) for network, found in members), strict=True)
            probabilities, attention, weights, evidence, own = (np.array(part) for part in parts)
            explanations.append(
                Explanation(
                    probabilities.mean(0),
                    probabilities.std(0),
                    [row[real] for row, real in zip(attention.mean(0), mask, strict=True)],
                    weights.mean(0),
                    evidence.mean(0),
                    np.where(present[:, np.newaxis], own.mean(0), np.nan),
                )
            )
        return explanations

    @torch.inference_mode()
    def embed(self, X: Any) -> Floats:
        """(bags, width): the context vector that the classifier reads, the members' side by side."""
        rows = [[net.pooling(slices)[0][0] for net, (slices, _) in members] for _, members in self._attend(X)]
        return np.array([_numpy(torch.cat(row)) for row in rows])

    def risk_profile(self, slices: Iterable[Any], depths_um: ArrayLike) -> Floats:
        """The risk at each depth, NaN where a slice is None or empty. `slices` is read once, in order."""
        return self.depth_profile(slices, depths_um).risk

    def depth_profile(self, slices: Iterable[Any], depths_um: ArrayLike, read: ArrayLike | None = None) -> DepthProfile:
        """`risk_profile`, with all that `choose_sections` needs. `read` is False for a None that is only unknown."""
        networks, depths = self._networks(), np.asarray(depths_um, np.float64)
        self.risk(np.zeros(len(self.classes_)))  # Fail before the slices are read.
        known = np.ones(depths.shape, bool) if read is None else np.asarray(read, bool)
        windows = with_stand_ins(window_indices(depths, window_offsets(self.neighbours, self.reach_um)), depths, known)
        return slide_window(
            networks, self.feature_range_, slices, depths, windows, known, lambda out: self.risk(self._softmax(out))
        )

    def save(self, path: str | Path) -> None:
        """Write one safetensors file."""
        self._networks()
        parameters = self.get_params() | {"device": "cpu"}
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        scaling = self.feature_range_
        description = {"parameters": parameters, "classes": self.classes_, "limit": scaling.limit}
        tensors = {"mean": torch.from_numpy(scaling.mean), "scale": torch.from_numpy(scaling.scale)}
        write_model(Path(path), description, self.networks_.state_dict() | tensors)

    @classmethod
    def load(cls, path: str | Path, device: str | torch.device = "cpu") -> Self:
        description, tensors = read_model(Path(path))
        model = cls(**description["parameters"] | {"device": device})
        mean, scale = tensors.pop("mean").numpy(), tensors.pop("scale").numpy()
        model.classes_, model.n_features_in_ = np.array(description["classes"]), len(mean)
        model.feature_range_ = FeatureRange(mean, scale, description["limit"])
        with seeded(0, torch.device("cpu")):
            model.networks_ = nn.ModuleList(model._new_network() for _ in range(model.members))
        model.networks_.load_state_dict(tensors)
        model.networks_.eval()
        return model

    def _new_network(self) -> MILNetwork:
        widths = (self.hidden, self.attention)
        return MILNetwork(self.n_features_in_, len(self.classes_), self.pooling, *widths, self.dropout)

    def _networks(self) -> list[MILNetwork]:
        check_is_fitted(self, "networks_")
        return [network for network in self.networks_.to(self.device) if isinstance(network, MILNetwork)]

    def _attend(self, X: Any) -> Iterator[tuple[NDArray[np.bool_], list[tuple[MILNetwork, tuple[Slices, Tensor]]]]]:
        """A bag at a time, so that no score depends on which bags came with it."""
        networks, bags = self._networks(), Bags(X, self.n_features_in_)
        for index in range(len(bags)):
            features, mask = pack([[None if item is None else item[:, 0] for item in bags[index]]])
            with torch.inference_mode():
                inputs = (features.to(self.device), mask.to(self.device))
                members = [(network, network.attention.packed(*inputs)) for network in networks]
            yield mask[0].numpy(), members

    @torch.inference_mode()
    def _judge(self, network: MILNetwork, slices: Slices, attention: Tensor) -> tuple[Floats, ...]:
        context, weights = network.pooling(slices)
        own = network.classify_alone(Slices(*(part[0] for part in slices)))
        evidence = weights[0, :, None] * own / self.temperature
        probabilities = self._softmax(network.classifier(context[0]))
        return probabilities, _numpy(attention[0]), _numpy(weights[0]), _numpy(evidence), self._softmax(own)

    def _softmax(self, logits: Tensor) -> Floats:
        return _numpy((logits.cpu().double() / self.temperature).softmax(-1))


def _numpy(tensor: Tensor) -> Floats:
    return tensor.cpu().double().numpy()

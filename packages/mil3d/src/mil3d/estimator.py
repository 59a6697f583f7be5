"""What the classifier, the regressor and the survival model share."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from mil3d.attention import Slices
from mil3d.bags import Bags, Window
from mil3d.errors import Mil3dError
from mil3d.explanation import Explanation
from mil3d.labels import checked_weights
from mil3d.linear import LinearPath
from mil3d.network import MILNetwork, pack
from mil3d.objectives import Floats, Objective
from mil3d.profile import DepthProfile, Scorer, slide_window
from mil3d.saving import read_model, write_model
from mil3d.scaling import FeatureRange
from mil3d.survey import survey_features
from mil3d.training import DIVERGED, Member, Schedule, seeded, train
from mil3d.windows import window_indices, window_offsets, with_stand_ins

_USED_AFTER_FIT = ("neighbours", "reach_um", "temperature", "high_risk")


@dataclass(eq=False, repr=False)
class MILEstimator(BaseEstimator):  # type: ignore[misc]
    """Gated-attention multiple-instance learning, with optional context from neighbouring slices.

    A bag is a (patches, features) array; or a list of them for a slice with its neighbours, in depth order,
    the slice of interest at `len // 2` and None for a missing one; or a function that returns either.

    Parameters:
        pooling: how slices are joined: our hybrid or centred, or the papers' none, naive, average, rnn, weighted
            or tanh. The next two parameters are 0 by default under all but hybrid.
        linear: the share of the answer, 0 to 1, that comes from a ridge model on each slice's mean and range. 0.7.
        jitter: in training, each bag is moved at random, as another stain would move it, by this multiple of
            the spread between bags. 0.7.
        neighbours, reach_um: the window that `risk_profile` slides. Build training bags with the same one.
        hidden, attention, dropout: the network's widths, and its dropout in training.
        epochs: None is 8, or up to 50 where that would be under 100 steps.
        max_patches: train the networks on a fresh random sample of at most this many patches of each slice.
        members: how many networks are trained, from different seeds, and averaged.

    Attributes:
        history_: the columns `member`, `epoch` and `loss`, the mean training loss in that epoch.
        networks_, linear_path_: the fitted networks, and the ridge model or None.
    """

    pooling: str = "hybrid"
    _: KW_ONLY
    neighbours: int = 2
    reach_um: float = 80.0
    linear: float | None = None
    jitter: float | None = None
    hidden: int = 128
    attention: int = 64
    dropout: float = 0.25
    epochs: int | None = None
    batch_size: int = 16
    learning_rate: float = 1e-3
    weight_decay: float = 1e-2
    max_patches: int | None = None
    members: int = 1
    device: str | torch.device = "cpu"
    random_state: int | np.random.RandomState | None = None

    _KIND: ClassVar[str]
    """The name of the class in a saved file."""
    _RISK_IS_PROBABILITY: ClassVar[bool] = False
    _FEWEST_STEPS: ClassVar[int] = 100
    _HYBRID: ClassVar[dict[str, float]] = {"linear": 0.7, "jitter": 0.7}
    """What None means under `hybrid`. Under every other pooling it means 0."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on bags `X` and their labels `y`. A fit that fails or is interrupted leaves the model as it was."""
        bags, draft = Bags(X), clone(self).set_params(random_state=self.random_state)
        members = draft._prepare(bags, y, sample_weight)
        draft._finish(bags, [train(member, bags, self._schedule()) for member in members])
        self.__dict__.update({name: value for name, value in vars(draft).items() if name.endswith("_")})
        return self

    def explain(self, X: Any) -> list[Explanation]:
        """Each bag's prediction, with its spread, the attention and each slice's evidence."""
        explanations = []
        for window, coordinates in self._checked(X).with_coordinates():
            mask, members = self._attend(window)
            present = np.asarray(mask.any(-1))
            parts = zip(*(_judge(network, *found) for network, found in members), strict=True)
            outputs, attention, weights, evidence, own = (np.array(part) for part in parts)
            if path := self.linear_path_:
                terms = np.array([path.terms(None if item is None else item[:, 0]) for item in window])
                shares = path.evidence(terms, present)
                outputs, evidence = path.blend(outputs, shares.sum(0)), path.blend(evidence, shares)
                own = path.blend(own, terms.sum(1))
            own[:, ~present] = np.nan
            predictions = self._predictions(outputs)
            explanations.append(
                Explanation(
                    predictions.mean(0),
                    predictions.std(0),
                    [row[real] for row, real in zip(attention.mean(0), mask, strict=True)],
                    weights.mean(0),
                    self._scores(evidence).mean(0),
                    self._predictions(own).mean(0),
                    coordinates,
                )
            )
        return explanations

    def predict(self, X: Any) -> NDArray[Any]:
        return np.array([explanation.prediction for explanation in self.explain(X)])

    @torch.inference_mode()
    def embed(self, X: Any) -> Floats:
        """(bags, width): the context vector that each network's last layer reads, the members' side by side."""
        attended = (self._attend(window)[1] for window, _ in self._checked(X).with_coordinates())
        rows = [[network.pooling(slices)[0][0] for network, (slices, _) in members] for members in attended]
        return np.array([_numpy(torch.cat(row)) for row in rows])

    def risk_profile(self, slices: Iterable[Any], depths_um: ArrayLike) -> Floats:
        """The risk or the number at each depth, NaN where a slice is None or empty. `slices` is read once, in order."""
        return self.depth_profile(slices, depths_um).risk

    def depth_profile(self, slices: Iterable[Any], depths_um: ArrayLike, read: ArrayLike | None = None) -> DepthProfile:
        """`risk_profile`, with all that `choose_sections` needs. `read` is False for a None that is only unknown."""
        networks, depths = self._networks(), np.asarray(depths_um, np.float64)
        self._risk(np.zeros(networks[0].classifier.out_features))  # Fail before the slices are read.
        known = np.ones(depths.shape, bool) if read is None else np.asarray(read, bool)
        windows = with_stand_ins(window_indices(depths, window_offsets(self.neighbours, self.reach_um)), depths, known)
        scorer = Scorer(networks, self.linear_path_, self.feature_range_, self._risk, self._RISK_IS_PROBABILITY)
        return slide_window(scorer, slices, depths, windows, known)

    def save(self, path: str | Path) -> None:
        """Write one safetensors file, with the training parameters as they were at `fit`."""
        self._networks()
        parameters: dict[str, Any] = self._parameters() | {"device": "cpu"}
        if isinstance(parameters["random_state"], np.random.RandomState):
            parameters["random_state"] = None
        if isinstance(parameters.get("class_weight"), dict):  # JSON's keys are strings, and labels need not be.
            parameters["class_weight"] = list(parameters["class_weight"].items())
        scaling, linear = self.feature_range_, self.linear_path_
        description = {"kind": self._KIND, "parameters": parameters, "limit": scaling.limit, "history": self.history_}
        arrays: dict[str, NDArray[Any]] = {"mean": scaling.mean, "scale": scaling.scale}
        if linear:
            description["linear_share"] = linear.share
            arrays |= {"linear_weight": linear.weight, "linear_bias": linear.bias}
        if hasattr(self, "classes_"):
            description["classes"] = self.classes_
        tensors = {name: torch.from_numpy(values) for name, values in arrays.items()}
        write_model(Path(path), description, self.networks_.state_dict() | tensors)

    @classmethod
    def load(cls, path: str | Path, device: str | torch.device = "cpu") -> Self:
        description, tensors = read_model(Path(path))
        if description["kind"] != cls._KIND:
            raise Mil3dError(f"{path}: holds a {description['kind']}. Open it with {description['kind']}.load.")
        parameters = description["parameters"] | {"device": device}
        if isinstance(parameters.get("class_weight"), list):
            parameters["class_weight"] = dict(parameters["class_weight"])
        model = cls(**parameters)
        mean, scale = tensors.pop("mean").numpy(), tensors.pop("scale").numpy()
        model.fitted_params_, model.history_, model.n_features_in_ = (
            model.get_params(),
            description["history"],
            len(mean),
        )
        model.feature_range_, model.linear_path_ = FeatureRange(mean, scale, description["limit"]), None
        if "linear_share" in description:
            weight, bias = tensors.pop("linear_weight").numpy(), tensors.pop("linear_bias").numpy()
            model.linear_path_ = LinearPath(weight, bias, description["linear_share"])
        if "classes" in description:
            model.classes_ = np.array(description["classes"])
        model.networks_ = nn.ModuleList(model._new_network(0) for _ in range(model.members))
        model.networks_.load_state_dict(tensors)
        model.networks_.eval()
        return model

    def _labels(self, y: Any, count: int) -> NDArray[Any]:
        """`y`, checked, with a row for each of `count` bags."""
        raise NotImplementedError

    def _objective(self, labels: NDArray[Any], weights: Floats) -> Objective:
        raise NotImplementedError

    def _scores(self, outputs: Floats) -> Floats:
        """(..., outputs) as `Explanation.evidence` gives them."""
        return outputs[..., 0]

    def _predictions(self, outputs: Floats) -> Floats:
        return self._scores(outputs)

    def _risk(self, outputs: Floats) -> Floats:
        """(..., outputs) to the one number of a profile."""
        return self._scores(outputs)

    def _prepare(
        self, bags: Bags, y: Any, sample_weight: ArrayLike | None, among: NDArray[np.intp] | None = None
    ) -> list[Member]:
        """The first part of `fit`, on all bags or `among` them: all but the training of the networks."""
        self._check_parameters()
        labels, weights = self._labels(y, len(bags)), checked_weights(sample_weight, len(bags))
        rows = np.flatnonzero(weights) if among is None else among[weights[among] > 0]
        objective = self._objective(labels[rows], weights[rows] / weights[rows].mean())
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.members).tolist()
        random = np.random.default_rng(seeds[0])
        self.fitted_params_: dict[str, Any] = self.get_params()
        self.n_features_in_: int = bags.width
        self.networks_ = nn.ModuleList(self._new_network(seed).to(self.device) for seed in seeds)
        survey, share = survey_features(bags, rows, random), self._setting("linear")
        self.feature_range_: FeatureRange = survey.scaling
        self.linear_path_: LinearPath | None = (
            LinearPath.fit(survey, objective, share, self.pooling != "none", random) if share else None
        )
        # Like a ridge, jitter must fade as the bags come to outnumber the features.
        fading = min(1.0, 2 * math.sqrt(bags.width / len(rows)))
        jitter = self._setting("jitter") * fading * survey.summaries[:, 1, 0].std(0)
        pairs = zip(self._networks(), seeds, strict=True)
        self._rows = rows
        return [Member(network, rows, objective, survey.scaling, jitter, seed) for network, seed in pairs]

    def _finish(self, bags: Bags, losses: Sequence[Floats]) -> None:
        """The last part of `fit`. `losses` has each member's, step by step."""
        epochs = np.arange(len(losses[0])) * self.batch_size // len(self._rows)
        numbers, which, steps = np.unique(epochs, return_inverse=True, return_counts=True)
        self.history_: dict[str, list[Any]] = {
            "member": np.arange(len(losses)).repeat(len(numbers)).tolist(),
            "epoch": np.tile(numbers + 1, len(losses)).tolist(),
            "loss": np.concatenate([np.bincount(which, own) / steps for own in losses]).tolist(),
        }
        # The last step can overflow the weights, or the outputs, after the last loss was seen.
        with np.errstate(invalid="ignore"):
            probe = self.explain([bags.plain(0)])[0]
        if not np.isfinite(probe.prediction).all():
            raise Mil3dError(DIVERGED)

    def _parameters(self) -> dict[str, Any]:
        """Those that describe the fitted model, whatever `set_params` has changed since."""
        return self.fitted_params_ | {
            name: value for name, value in self.get_params().items() if name in _USED_AFTER_FIT
        }

    def _check_parameters(self) -> None:
        for name in ("hidden", "attention", "epochs", "batch_size", "max_patches", "members", "temperature"):
            if (value := getattr(self, name, None)) is not None and not value > 0:
                raise Mil3dError(f"`{name}` must be above 0, not {value}.")
        if not (0 <= self._setting("linear") <= 1 and self._setting("jitter") >= 0):
            raise Mil3dError(f"`linear` must be 0 to 1 and `jitter` 0 or more, not {self.linear} and {self.jitter}.")

    def _setting(self, name: str) -> float:
        value = getattr(self, name)
        return float(self._HYBRID[name] * (self.pooling == "hybrid") if value is None else value)

    def _schedule(self) -> Schedule:
        rates = (self.learning_rate, self.weight_decay)
        return Schedule(
            self.epochs, self.batch_size, *rates, self.max_patches, self.pooling == "none", self._FEWEST_STEPS
        )

    def _new_network(self, seed: int) -> MILNetwork:
        outputs = len(getattr(self, "classes_", [None]))
        with seeded(seed, torch.device("cpu")):
            return MILNetwork(self.n_features_in_, outputs, self.pooling, self.hidden, self.attention, self.dropout)

    def _networks(self) -> list[MILNetwork]:
        check_is_fitted(self, "networks_")
        return [network for network in self.networks_.to(self.device) if isinstance(network, MILNetwork)]

    def _checked(self, X: Any) -> Bags:
        self._networks()
        return Bags(X, self.n_features_in_)

    @torch.inference_mode()
    def _attend(self, window: Window) -> tuple[NDArray[np.bool_], list[tuple[Any, tuple[Slices, Tensor]]]]:
        """One bag at a time, so that no score depends on which bags came with it."""
        features, mask = pack([[None if item is None else item[:, 0] for item in window]])
        inputs = (features.to(self.device), mask.to(self.device))
        networks: Iterable[Any] = self.networks_
        return mask[0].numpy(), [(network, network.attention.packed(*inputs)) for network in networks]


@torch.inference_mode()
def _judge(network: MILNetwork, slices: Slices, attention: Tensor) -> tuple[Floats, ...]:
    """One network's outputs, attention, slice weights, evidence and outputs for each slice alone."""
    context, weights = network.pooling(slices)
    own = network.classify_alone(Slices(*(part[0] for part in slices)))
    return tuple(
        map(_numpy, (network.classifier(context[0]), attention[0], weights[0], weights[0, :, None] * own, own))
    )


def _numpy(tensor: Tensor) -> Floats:
    return tensor.cpu().double().numpy()

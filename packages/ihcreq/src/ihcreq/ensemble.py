"""Members that disagree where the training data leave room to, and the tiles that they learn from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from torch import nn

from ihcreq.errors import IhcreqError
from ihcreq.members.interface import MemberKind, Runtime, TrainingSet
from ihcreq.mining import likely_foci
from ihcreq.slides import Examples, LabelledSlide, Tiles, sample_features
from ihcreq.variation import Variation


@dataclass(frozen=True, eq=False)
class TileOutputs:
    logits: NDArray[np.float64]
    """(members, tiles)."""

    @property
    def members(self) -> NDArray[np.float64]:
        return np.asarray(expit(self.logits.clip(-30, 30)))

    @property
    def probability(self) -> NDArray[np.float64]:
        """That each tile is ambiguous."""
        return np.asarray(self.members.mean(0))

    @property
    def ambiguous(self) -> NDArray[np.bool_]:
        return self.probability >= 0.5

    @property
    def variance(self) -> NDArray[np.float64]:
        return np.asarray(self.members.var(0))

    @property
    def loss_variance(self) -> NDArray[np.float64]:
        """Against the ensemble's own prediction. Against the slide's label, it would give that label away."""
        return np.asarray(np.logaddexp(0, np.where(self.ambiguous, -self.logits, self.logits)).var(0))

    def blended(self, other: "TileOutputs", weight: float) -> "TileOutputs":
        """With each member drawn towards the mean of the other's."""
        return TileOutputs((1 - weight) * self.logits + weight * other.logits.mean(0))


@dataclass(frozen=True, eq=False)
class Ensemble:
    kind: MemberKind
    networks: Sequence[nn.Module]
    inherited: "Inherited | None" = None

    @classmethod
    def fit(
        cls,
        slides: Sequence[LabelledSlide],
        kind: MemberKind,
        members: int,
        seed: int,
        runtime: Runtime,
        elsewhere: NDArray[np.float32] | None = None,
    ) -> "Ensemble":
        """`elsewhere` is a sample of another site's control tiles."""
        training = _training_set(slides, seed, elsewhere)
        seeds = np.random.default_rng(seed).integers(2**31, size=members).tolist()
        return cls(kind, [kind.train(training, own_seed, runtime) for own_seed in seeds])

    def __call__(self, tiles: Tiles) -> TileOutputs:
        logits = self.kind.logits(self.networks, tiles)
        if not np.isfinite(logits).all():
            raise IhcreqError("The ensemble gave outputs that are not numbers. Train the model again.")
        outputs = TileOutputs(logits)
        return outputs.blended(self.inherited(tiles), self.inherited.weight) if self.inherited else outputs


@dataclass(frozen=True, eq=False)
class Inherited:
    """Another site's ensemble, and the gain and shift that bring this site's features into register with its own."""

    ensemble: Ensemble
    gain: NDArray[np.float32]
    shift: NDArray[np.float32]
    weight: float

    def __call__(self, tiles: Tiles) -> TileOutputs:
        return self.ensemble(replace(tiles, features=tiles.features * self.gain + self.shift))


def _training_set(slides: Sequence[LabelledSlide], seed: int, elsewhere: NDArray[np.float32] | None) -> TrainingSet:
    """Foci are ambiguous and control slides certain. The rest of a requested slide is unknown, and left out."""
    certain = [(slide.tiles, np.arange(len(slide.tiles))) for slide in slides if not slide.requested]
    ambiguous = [(focus, np.arange(len(focus))) for slide in slides if slide.requested for focus in slide.foci]
    variation = Variation.fit(sample_features([tiles for tiles, _ in certain], seed), elsewhere)
    ambiguous += likely_foci(slides, variation)
    digest = hashlib.sha256()
    for tiles, rows in (*ambiguous, *certain):
        digest.update(tiles.features[rows, :8].tobytes())
    return TrainingSet(Examples(ambiguous), Examples(certain), variation, f"{len(ambiguous)}-{digest.hexdigest()}")

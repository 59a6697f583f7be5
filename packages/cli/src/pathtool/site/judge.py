"""The model, as the watcher sees it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import pathio
from ihcreq.orders import Identity, Judgement
from pathtool.errors import PathtoolError
from pathtool.site.settings import ModelSettings
from pathtool.specimens import Specimen


class Judge(Protocol):
    def properties(self, path: Path) -> Mapping[str, str]:
        """The file's metadata. Raises if the file is not whole."""

    def judge(self, path: Path, folder: Path, mpp: float | None, who: Identity) -> Judgement:
        """Write a result folder, and return its result with the `expected_rate` of requests."""

    @property
    def sha256(self) -> str: ...

    def why_not_automatic(self) -> str | None:
        """What the model's own record has against orders that no person approves, and the remedy."""


class ModelJudge:
    def __init__(self, settings: ModelSettings) -> None:
        from pathtool.encoding.recipe import Compute, default_cache
        from pathtool.ihc.model import IhcModel  # Importing torch takes seconds.

        compute = Compute(device=settings.device, precision=settings.precision, cache=settings.cache or default_cache())
        self._model = IhcModel(settings.folder, compute, settings.weights)
        if self._model.card.features:
            raise PathtoolError(f"{settings.folder}: takes feature files, not slides. Train a model on slides.")
        _ = self._model.source, self._model.requester  # Missing weights are one error, not one for each slide.
        self.sha256 = self._model.sha256

    def why_not_automatic(self) -> str | None:
        caution = self._model.card.why_not_automatic()
        return caution and f"{caution} Train or adapt it on more slides, such as those that pathtool ihc monitor lists."

    def properties(self, path: Path) -> Mapping[str, str]:
        with pathio.open_slide(path) as slide:
            return dict(slide.properties)

    def judge(self, path: Path, folder: Path, mpp: float | None, who: Identity) -> Judgement:
        from pathtool.ihc.run import Requesting

        share, point = self._model.card.prevalence, self._model.card.operating_point
        expected = share * point.sensitivity.value + (1 - share) * point.false_positive_rate.value
        # The folder is this scan's alone: whatever is in it is from an attempt that never reached the ledger.
        specimen = Specimen(patient=who.patient, case=who.case, block=who.block)
        result = Requesting(self._model, mpp=mpp, overwrite=True).one(path, folder, specimen)
        return Judgement.model_validate(result.model_dump(mode="json") | {"expected_rate": expected})

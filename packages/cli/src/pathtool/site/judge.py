"""The model, as the watcher sees it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import pathio
from pathtool.errors import PathtoolError
from pathtool.site.settings import ModelSettings


class Judge(Protocol):
    def properties(self, path: Path) -> Mapping[str, str]:
        """The file's metadata. Raises if the file is not whole."""

    def judge(self, path: Path, folder: Path, mpp: float | None) -> dict[str, Any]:
        """Write a result folder, and return its result with the `expected_rate` of requests."""


class ModelJudge:
    def __init__(self, settings: ModelSettings) -> None:
        from pathtool.encoding.recipe import Compute, default_cache
        from pathtool.ihc.model import IhcModel  # Importing torch takes seconds.

        compute = Compute(device=settings.device, precision=settings.precision, cache=settings.cache or default_cache())
        self._model = IhcModel(settings.folder, compute, settings.weights)
        if self._model.card.features:
            raise PathtoolError(f"{settings.folder}: takes feature files, not slides. Train a model on slides.")
        _ = self._model.source, self._model.requester  # Missing weights are one error, not one for each slide.

    def properties(self, path: Path) -> Mapping[str, str]:
        with pathio.open_slide(path) as slide:
            return dict(slide.properties)

    def judge(self, path: Path, folder: Path, mpp: float | None) -> dict[str, Any]:
        from pathtool.ihc.run import Requesting

        share, point = self._model.card.prevalence, self._model.card.operating_point
        expected = share * point.sensitivity.value + (1 - share) * point.false_positive_rate.value
        # The folder is this scan's alone: whatever is in it is from an attempt that never reached the ledger.
        result = Requesting(self._model, mpp=mpp, overwrite=True).one(path, folder)
        return dict(result) | {"expected_rate": expected}

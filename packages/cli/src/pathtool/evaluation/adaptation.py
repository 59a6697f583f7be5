"""An adapted model beside the old one and one trained on the local labels alone, all on patients left out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from mil3d.metrics import auc
from mil3d.nested import Floats
from pathtool.evaluation.design import Population
from pathtool.evaluation.metrics import with_interval, with_rate
from pathtool.pages.render import write_page
from pathtool.records import Interval, Record

NAMES = {"old": "the old model", "local": "local labels alone", "adapted": "the adapted model"}


class Contender(Record):
    auc: float
    auc_ci: Interval
    gain: float
    gain_ci: Interval
    """What the adapted model adds to that AUC."""
    sensitivity: float
    sensitivity_ci: Interval
    false_positive_rate: float
    false_positive_rate_ci: Interval


class Adaptation(Record):
    old_sha256: str
    unfamiliar_before: float
    """The share of the local samples that the old model would not assess."""
    models: dict[str, Contender]
    """By the keys of `NAMES`."""

    @classmethod
    def of(
        cls,
        old_sha256: str,
        unfamiliar_before: float,
        population: Population,
        scores: Mapping[str, Floats],
        thresholds: Mapping[str, float],
    ) -> Self:
        truth, patients, bootstrap = population.truth, population.patients, population.bootstrap
        models = {
            name: Contender(
                **with_interval("auc", bootstrap.estimate(auc, own)),
                **with_interval("gain", bootstrap.difference(auc, scores["adapted"], own)),
                **with_rate("sensitivity", own[truth] >= thresholds[name], patients[truth]),
                **with_rate("false_positive_rate", own[~truth] >= thresholds[name], patients[~truth]),
            )
            for name, own in scores.items()
        }
        return cls(old_sha256=old_sha256, unfamiliar_before=unfamiliar_before, models=models)

    def caution(self) -> str | None:
        better = [NAMES[name] for name, model in self.models.items() if model.gain_ci[1] < 0]
        return f"On these patients, {' and '.join(better)} did better than the adapted model." if better else None

    def write_report(self, folder: Path, population: Population, scores: Mapping[str, Floats], **page: object) -> None:
        """After the card, so that a model is whole without it."""
        from pathtool.pages import plots  # Importing Matplotlib takes half a second, and a card needs none.

        roc = plots.roc_plot(population.truth, {NAMES[name]: own for name, own in scores.items()})
        write_page(folder / "report.html", "adaptation.html", adaptation=self, names=NAMES, roc=roc, **page)

"""The figures of an evaluation, as `metrics.json` holds them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.metrics import cohen_kappa_score

from ihcreq import REASONS, Decision, HeldOut, Prices, Rate, baselines, decide, not_assessed, observed_impact
from mil3d.calibration import reliability
from mil3d.metrics import Bootstrap, auc, reader_kappa
from pathtool.evaluations import evidence_warnings, with_interval
from pathtool.ihc.cohort import SlideCohort
from pathtool.ihc.manifest import Entry, reason_of

Figures = dict[str, Any]
_CONTROL_TILES = 30


class Scoreboard:
    """AUCs are over every slide that has a score. Operating points count `not_assessed` as no order."""

    def __init__(self, cohort: SlideCohort, held_out: Mapping[Entry, HeldOut], stated: float) -> None:
        self.cohort, self.held_out, self.stated = cohort, held_out, stated
        self.entries = sorted([*held_out, *cohort.unusable], key=lambda entry: entry.row.number)
        self.truth = [entry.requested for entry in held_out]
        self.patients = [entry.patient for entry in held_out]
        self.scores = {"booster": [found.assessment.score for found in held_out.values()]}
        for found in held_out.values():
            for name, value in baselines(found.assessment.outputs).items():
                self.scores.setdefault(name, []).append(value)

    def decision(self, entry: Entry, aim: float) -> Decision:
        if entry not in self.held_out:
            return not_assessed("unusable", self.cohort.unusable[entry])
        found = self.held_out[entry]
        return decide(found.assessment, found.thresholds[aim], self.cohort.blurred_share[entry])

    def metrics(self, prices: Prices) -> Figures:
        bootstrap, booster = Bootstrap(self.truth, self.patients), self.scores["booster"]
        overall = bootstrap.estimate(auc, booster)
        return {
            "warnings": evidence_warnings(overall, self.truth, self.patients),
            "slides": len(self.entries),
            "requested": sum(entry.requested for entry in self.entries),
            "patients": len({entry.patient for entry in self.entries}),
            "not_assessed": sum(self.decision(entry, self.stated).score is None for entry in self.entries),
            **with_interval("auc", overall),
            "focus": self._focus_level(),
            "case": self._case_level(),
            "baselines": {
                name: with_interval("auc", bootstrap.estimate(auc, values))
                | with_interval("auc_difference", bootstrap.difference(auc, values, booster))
                for name, values in self.scores.items()
                if name != "booster"
            },
            "calibration": asdict(reliability(self.truth, booster)),
            "prices": asdict(prices),
            "operating_points": [
                self._operating_point(aim, prices) for aim in next(iter(self.held_out.values())).thresholds
            ],
            "order_everything": self._orders([True] * len(self.entries), prices),
            "reader_kappa": reader_kappa([entry.readings for entry in self.entries]),
            "readers": self._readers(),
            "reasons": self._reasons(),
        }

    def _focus_level(self) -> Figures | None:
        """Outlined foci against evenly spaced tiles of control slides."""
        rows = []
        for entry, found in self.held_out.items():
            tiles = found.assessment.outputs.probability
            values = (
                found.focus_probabilities if entry.requested else tiles[:: -(-len(tiles) // _CONTROL_TILES)].tolist()
            )
            rows += [(entry.requested, entry.patient, value) for value in values]
        return _auc_of(rows)

    def _case_level(self) -> Figures | None:
        """A case scores as its highest slide. Without a case column, a patient is a case."""
        cases: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in self.held_out:
            cases[entry.patient, entry.row.text("case")].append(entry)
        return _auc_of(
            [
                (any(e.requested for e in group), patient, max(self.held_out[e].assessment.score for e in group))
                for (patient, _), group in cases.items()
            ]
        )

    def _operating_point(self, aim: float, prices: Prices) -> Figures:
        return {"aim": aim} | self._orders([self.decision(e, aim).decision == "request" for e in self.entries], prices)

    def _orders(self, ordered: Sequence[bool], prices: Prices) -> Figures:
        truth, patients = np.array([e.requested for e in self.entries]), np.array([e.patient for e in self.entries])
        figures = asdict(observed_impact([entry.block for entry in self.entries], truth.tolist(), ordered, prices))
        for name, among in (("sensitivity", truth), ("false_positive_rate", ~truth)):
            rate = Rate.of(np.array(ordered)[among], patients[among])
            figures |= {name: rate.value, f"{name}_ci": list(rate.interval)}
        return figures

    def _readers(self) -> list[Figures]:
        rows = []
        for reader in sorted({reader for entry in self.held_out for reader in entry.readings} - {""}):
            read = [entry for entry in self.held_out if reader in entry.readings]
            theirs = [entry.readings[reader] for entry in read]
            ours = [self.decision(entry, self.stated).decision == "request" for entry in read]
            rows.append(
                {
                    "reader": reader,
                    "slides": len(read),
                    "agreement": float(np.mean(np.equal(theirs, ours))),
                    "kappa": float(cohen_kappa_score(theirs, ours)) if len({*theirs, *ours}) > 1 else None,
                    "roc": _auc_of([(e.readings[reader], e.patient, self.held_out[e].assessment.score) for e in read]),
                }
            )
        return rows

    def _reasons(self) -> list[Figures]:
        by_reason: dict[int, list[tuple[bool, str]]] = defaultdict(list)
        for entry, found in self.held_out.items():
            for focus, probability in zip(entry.foci, found.focus_probabilities, strict=True):
                if reason := reason_of(focus):
                    by_reason[reason].append((probability >= 0.5, entry.patient))
        rates = {reason: Rate.of(*zip(*foci, strict=True)) for reason, foci in sorted(by_reason.items())}
        return [
            {"reason": n, "name": REASONS[n], "foci": len(by_reason[n]), "found": r.value, "found_ci": list(r.interval)}
            for n, r in rates.items()
        ]


def _auc_of(rows: Sequence[tuple[bool, str, float]]) -> Figures | None:
    """Of (truth, patient, score) rows; None if they are all of one class."""
    if len({truth for truth, _, _ in rows}) < 2:
        return None
    truth, patients, scores = zip(*rows, strict=True)
    counts = {"positives": sum(truth), "negatives": len(truth) - sum(truth)}
    return counts | with_interval("auc", Bootstrap(truth, patients).estimate(auc, scores))

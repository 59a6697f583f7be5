"""An IHC evaluation's `metrics.json`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Self

import numpy as np
from sklearn.metrics import cohen_kappa_score

from ihcreq import REASONS, Decision, HeldOut, Prices, Rate, baselines, expected_impact, not_assessed, observed_impact
from mil3d.calibration import reliability
from mil3d.metrics import auc, reader_kappa
from pathtool.encoding.unseen import Account
from pathtool.evaluation.design import Population
from pathtool.evaluation.metrics import Auc, Metrics, Plan, Sites, evidence_warnings, with_interval, with_rate
from pathtool.ihc.cohort import SlideCohort
from pathtool.ihc.manifest import Entry, reason_of
from pathtool.records import Interval, Json, Record

_CONTROL_TILES = 30
_OFTEN = 0.1


class Prediction(Record):
    """All that the figures need of one slide that a model had not seen."""

    score: float
    decisions: dict[float, Decision]
    """By the sensitivity aimed at."""
    baselines: dict[str, float]
    foci: list[float]
    """The probability of each outlined focus."""
    tiles: list[float]
    """That of a few evenly spaced tiles."""

    @classmethod
    def of(cls, found: HeldOut, account: Account) -> Self:
        assessment, tiles = found.assessment, found.assessment.outputs.probability
        decisions, _ = account.decide(assessment, *found.thresholds.values())
        return cls(
            score=assessment.score,
            decisions=dict(zip(found.thresholds, decisions, strict=True)),
            baselines=baselines(assessment.outputs),
            foci=list(found.focus_probabilities),
            tiles=tiles[:: -(-len(tiles) // _CONTROL_TILES)].tolist(),
        )


class Baseline(Record):
    auc: float
    auc_ci: Interval
    auc_difference: float
    auc_difference_ci: Interval


class Orders(Record):
    aim: float | None
    days_saved: float
    hours_saved: float
    extra_cost: float
    sensitivity: float
    sensitivity_ci: Interval
    false_positive_rate: float
    false_positive_rate_ci: Interval
    sensitivity_at_least: float
    """At 95% confidence, one-sided."""
    cases_helped: float
    """Of those that needed IHC, the share whose needed blocks were all ordered."""
    cases_helped_ci: Interval
    wasted_a_case: float
    """Stains on blocks that needed none, over all cases."""
    wasted_a_case_ci: Interval
    days_saved_ci: Interval
    hours_saved_ci: Interval
    extra_cost_ci: Interval


class ReaderRow(Record):
    reader: str
    slides: int
    agreement: float
    kappa: float | None
    roc: Auc | None


class ReasonRow(Record):
    reason: int
    name: str
    foci: int
    found: float
    found_ci: Interval


class IhcMetrics(Metrics):
    slides: int
    requested: int
    not_assessed: int
    cases: int
    """Without a case column, a patient is one."""
    cases_needing: int
    focus: Auc | None
    """Outlined foci against tiles of control slides."""
    case: Auc | None
    """A case scores as its highest slide. None if the table names no cases."""
    baselines: dict[str, Baseline]
    prices: Prices
    stated: float
    """The sensitivity that the model aims at."""
    operating_points: list[Orders]
    order_everything: Orders
    readers: list[ReaderRow]
    reasons: list[ReasonRow]


class Scoreboard:
    """AUCs are over every slide that has a score. Operating points count `not_assessed` as no order."""

    def __init__(self, cohort: SlideCohort, held_out: Mapping[Entry, Prediction], stated: float) -> None:
        self.cohort, self.held_out, self.stated = cohort, held_out, stated
        self.entries = sorted([*held_out, *cohort.unusable], key=lambda entry: entry.row.number)
        self.population = Population(list(held_out), [entry.requested for entry in held_out])
        self.scores = {"model": [found.score for found in held_out.values()]}
        for found in held_out.values():
            for name, value in found.baselines.items():
                self.scores.setdefault(name, []).append(value)

    def decision(self, entry: Entry, aim: float) -> Decision:
        if entry not in self.held_out:
            return not_assessed("unusable", self.cohort.unusable[entry])
        return self.held_out[entry].decisions[aim]

    def metrics(self, plan: Plan, prices: Prices, sites: Sites | None) -> IhcMetrics:
        population, scores = self.population, self.scores["model"]
        bootstrap, truth = population.bootstrap, population.truth.tolist()
        overall = bootstrap.estimate(auc, scores)
        return IhcMetrics(
            **dict(plan),
            warnings=evidence_warnings(overall, truth, population.patients.tolist(), sites) + self._unassessed(),
            slides=len(self.entries),
            requested=sum(entry.requested for entry in self.entries),
            patients=len({entry.patient for entry in self.entries}),
            cases=len({entry.block[0] for entry in self.entries}),
            cases_needing=len({entry.block[0] for entry in self.entries if entry.requested}),
            not_assessed=sum(self.decision(entry, self.stated).score is None for entry in self.entries),
            **with_interval("auc", overall),
            focus=_auc_of(
                [
                    (e, e.requested, p)
                    for e, found in self.held_out.items()
                    for p in (found.tiles, found.foci)[e.requested]
                ]
            ),
            case=self._case_level(),
            baselines={
                name: Baseline(
                    **with_interval("auc", bootstrap.estimate(auc, values)),
                    **with_interval("auc_difference", bootstrap.difference(auc, values, scores)),
                )
                for name, values in self.scores.items()
                if name != "model"
            },
            calibration=reliability(truth, scores),
            prices=prices,
            stated=self.stated,
            operating_points=[self._orders(aim, prices) for aim in next(iter(self.held_out.values())).decisions],
            order_everything=self._orders(None, prices),
            reader_kappa=reader_kappa([entry.readings for entry in self.entries]),
            readers=self._readers(),
            reasons=self._reasons(),
            sites=sites,
        )

    def _unassessed(self) -> list[str]:
        causes = Counter(filter(None, (self.decision(entry, self.stated).reason_code for entry in self.entries)))
        if causes.total() <= _OFTEN * len(self.entries):
            return []
        told = f"{causes.total()} of {len(self.entries)} slides were not assessed, and count as not ordered."
        if causes.most_common(1)[0][0] == "unfamiliar":
            return [f"{told} They are unlike the training slides: adapt the model to their site, or train on more."]
        return [f"{told} predictions.csv gives the reasons."]

    def _case_level(self) -> Auc | None:
        cases = _grouped(self.held_out, 1)
        rows = [(g[0], any(e.requested for e in g), max(self.held_out[e].score for e in g)) for g in cases]
        return _auc_of(rows) if any(entry.row.text("case") for entry in self.held_out) else None

    def _orders(self, aim: float | None, prices: Prices) -> Orders:
        """With no aim, everything is ordered."""
        ordered = {e: aim is None or self.decision(e, aim).decision == "request" for e in self.entries}
        needed, others = ([entry for entry in self.entries if entry.requested is side] for side in (True, False))
        sensitivity = Rate.of([ordered[e] for e in needed], [e.patient for e in needed])
        blocks, cases = _grouped(self.entries, 2), _grouped(self.entries, 1)
        spare = [block for block in blocks if not any(entry.requested for entry in block)]
        waiting = [case for case in cases if any(entry.requested for entry in case)]
        wasted = Rate.of([any(map(ordered.get, b)) for b in spare] or [0], [b[0].patient for b in spare] or [""])
        saved = (
            observed_impact([e.block for e in c], [e.requested for e in c], [ordered[e] for e in c]) for c in waiting
        )
        helped = Rate.of([impact.days_saved > 0 for impact in saved], [case[0].patient for case in waiting])
        middle, low, high = (
            asdict(expected_impact(len(waiting), len(spare), *rates, prices))
            for rates in zip((helped.value, *helped.interval), (wasted.value, *wasted.interval), strict=True)
        )
        savings: Json = middle | {f"{name}_ci": (low[name], high[name]) for name in middle}
        a_case = len(spare) / len(cases)
        return Orders(
            aim=aim,
            sensitivity=sensitivity.value,
            sensitivity_ci=sensitivity.interval,
            sensitivity_at_least=sensitivity.at_least,
            **with_rate("false_positive_rate", [ordered[e] for e in others], [e.patient for e in others]),
            cases_helped=helped.value,
            cases_helped_ci=helped.interval,
            wasted_a_case=a_case * wasted.value,
            wasted_a_case_ci=(a_case * wasted.interval[0], a_case * wasted.interval[1]),
            **savings,
        )

    def _readers(self) -> list[ReaderRow]:
        rows = []
        for reader in sorted({reader for entry in self.held_out for reader in entry.readings} - {""}):
            read = [entry for entry in self.held_out if reader in entry.readings]
            theirs = [entry.readings[reader] for entry in read]
            ours = [self.decision(entry, self.stated).decision == "request" for entry in read]
            rows.append(
                ReaderRow(
                    reader=reader,
                    slides=len(read),
                    agreement=float(np.mean(np.equal(theirs, ours))),
                    kappa=float(cohen_kappa_score(theirs, ours)) if len({*theirs, *ours}) > 1 else None,
                    roc=_auc_of([(e, e.readings[reader], self.held_out[e].score) for e in read]),
                )
            )
        return rows

    def _reasons(self) -> list[ReasonRow]:
        by_reason: dict[int, list[tuple[bool, str]]] = defaultdict(list)
        for entry, found in self.held_out.items():
            for focus, probability in zip(self.cohort.foci[entry], found.foci, strict=True):
                if reason := reason_of(focus):
                    by_reason[reason].append((probability >= 0.5, entry.patient))
        rates = {reason: Rate.of(*zip(*foci, strict=True)) for reason, foci in sorted(by_reason.items())}
        return [
            ReasonRow(reason=n, name=REASONS[n], foci=len(by_reason[n]), found=rate.value, found_ci=rate.interval)
            for n, rate in rates.items()
        ]


def _grouped(entries: Iterable[Entry], depth: int) -> list[list[Entry]]:
    """By case, or with a depth of 2 by block."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.block[:depth]].append(entry)
    return list(groups.values())


def _auc_of(rows: Sequence[tuple[Entry, bool, float]]) -> Auc | None:
    """Of (slide, truth, score) rows."""
    return Auc.of([row[1] for row in rows], [row[0].patient for row in rows], [row[2] for row in rows])

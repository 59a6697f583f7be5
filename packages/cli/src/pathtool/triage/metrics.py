"""A triage evaluation's `metrics.json`."""

from collections import defaultdict

import numpy as np

from mil3d import DepthProfile, choose_sections, evenly_spaced
from mil3d.metrics import Bootstrap, auc, best_f2, f2, mean_by_patient
from mil3d.nested import Floats
from pathtool.encoding.volumes import Stack
from pathtool.evaluation.metrics import Metrics, with_interval
from pathtool.records import Interval, Json, Record
from pathtool.triage.labels import Cohort
from pathtool.triage.study import Study


class Compared(Record):
    """As the paper reports them: the F2 threshold is picked on these same predictions."""

    auc: float
    auc_ci: Interval
    best_f2: float
    best_f2_ci: Interval
    auc_difference: float
    auc_difference_ci: Interval
    best_f2_difference: float
    best_f2_difference_ci: Interval


class EncoderRow(Compared):
    encoder: str


class WindowRow(Compared):
    neighbours: int


class ChosenInFolds(Record):
    auc: float
    auc_ci: Interval
    auc_difference: float
    auc_difference_ci: Interval
    f2: float
    f2_ci: Interval
    neighbours: list[int]


class PoolingRow(WindowRow):
    pooling: str
    nested: ChosenInFolds
    windows: list[WindowRow]


class WorstGradeRow(Record):
    sections: int
    volumes: int
    chosen: float
    chosen_ci: Interval
    evenly_spaced: float
    evenly_spaced_ci: Interval
    difference: float
    difference_ci: Interval


class TriageMetrics(Metrics):
    high_risk: list[str]
    slices: int
    high_risk_slices: int
    best_f2: float
    best_f2_ci: Interval
    sensitivity: float
    sensitivity_ci: Interval
    false_positive_rate: float
    false_positive_rate_ci: Interval
    worst_grade: list[WorstGradeRow]
    nested_f2: float | None = None
    nested_f2_ci: Interval | None = None
    encoders: list[EncoderRow] = []  # noqa: RUF012
    poolings: list[PoolingRow] = []  # noqa: RUF012


def _against(bootstrap: Bootstrap, risk: Floats, reference: Floats) -> Json:
    found: Json = {}
    for name, statistic in {"auc": auc, "best_f2": best_f2}.items():
        found |= with_interval(name, bootstrap.estimate(statistic, risk))
        found |= with_interval(f"{name}_difference", bootstrap.difference(statistic, risk, reference))
    return found


def encoder_table(study: Study, bootstrap: Bootstrap) -> list[EncoderRow]:
    """The paper's Table 1: no depth context, each row against the first."""
    risks = {view.name: study.risk(study.design.model("none", 0), view) for view in study.views}
    first = next(iter(risks.values()))
    return [EncoderRow(encoder=name, **_against(bootstrap, risk, first)) for name, risk in risks.items()]


def pooling_table(study: Study, bootstrap: Bootstrap) -> list[PoolingRow]:
    """The paper's Table 2, each row against no pooling: at its best window, and with the window chosen in-fold."""
    rows, reference = [], study.risk(study.design.model("none", 0))
    for pooling, models in study.design.candidates().items():
        windows = [WindowRow(neighbours=m.neighbours, **_against(bootstrap, study.risk(m), reference)) for m in models]
        nested = study.nested(models)
        honest = ChosenInFolds(
            **with_interval("auc", bootstrap.estimate(auc, nested.risk)),
            **with_interval("auc_difference", bootstrap.difference(auc, nested.risk, reference)),
            **with_interval("f2", bootstrap.estimate(f2, nested.called)),
            neighbours=[models[number].neighbours for number in nested.chosen],
        )
        best = max(windows, key=lambda window: window.auc)
        rows.append(PoolingRow(pooling=pooling, nested=honest, windows=windows, **dict(best)))
    return rows


def worst_grade_table(cohort: Cohort, risk: Floats, own_risk: Floats) -> list[WorstGradeRow]:
    """How often sections chosen among a volume's labelled slices hold a high-risk one, against even spacing.

    Only volumes where the choice matters count: those with both kinds of slice, and more slices than sections.
    """
    volumes: dict[Stack, list[int]] = defaultdict(list)
    for number, sample in sorted(enumerate(cohort.samples), key=lambda item: item[1].index):
        volumes[sample.source].append(number)
    truth, rows = np.array(cohort.truth), []
    for top in (1, 3):
        found, patients = [], []
        for source, numbers in volumes.items():
            if len(numbers) > top and len(set(truth[numbers])) == 2:
                depths = source.depths_um[[cohort.samples[number].index for number in numbers]]
                equal = np.ones(len(numbers), np.intp)
                profile = DepthProfile(
                    depths, risk[numbers], own_risk[numbers], 0 * depths, equal, 0 * equal, (), equal > 0
                )
                choices = (choose_sections(profile, top), evenly_spaced(depths, top, source.depths_um))
                found.append([truth[numbers][chosen].any() for chosen in choices])
                patients.append(cohort.samples[numbers[0]].patient)
        if found:
            chosen, even = np.array(found, np.float64).T
            shares: Json = {}
            for name, values in {"chosen": chosen, "evenly_spaced": even, "difference": chosen - even}.items():
                shares |= with_interval(name, mean_by_patient(values, patients))
            rows.append(WorstGradeRow(sections=top, volumes=len(found), **shares))
    return rows

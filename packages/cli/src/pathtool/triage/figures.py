"""The figures of an evaluation, as `metrics.json` holds them."""

from collections import defaultdict
from typing import Any

import numpy as np

from mil3d import DepthProfile, choose_sections, evenly_spaced
from mil3d.metrics import Bootstrap, auc, best_f2, f2, mean_by_patient
from pathtool.evaluations import with_interval
from pathtool.triage.labels import Cohort, Source
from pathtool.triage.study import Floats, Study

Figures = dict[str, Any]


def pooled(bootstrap: Bootstrap, risk: Floats) -> Figures:
    """As the paper reports them: the F2 threshold is picked on these same predictions."""
    return with_interval("auc", bootstrap.estimate(auc, risk)) | with_interval(
        "best_f2", bootstrap.estimate(best_f2, risk)
    )


def _against(bootstrap: Bootstrap, risk: Floats, reference: Floats) -> Figures:
    gains = {"auc_difference": auc, "best_f2_difference": best_f2}
    return pooled(bootstrap, risk) | {
        key: value
        for name, statistic in gains.items()
        for key, value in with_interval(name, bootstrap.difference(statistic, risk, reference)).items()
    }


def encoder_table(study: Study, bootstrap: Bootstrap) -> list[Figures]:
    """The paper's Table 1: no depth context, each row against the first."""
    risks = {view.name: study.risk(study.design.model("none", 0), view) for view in study.views}
    return [{"encoder": name} | _against(bootstrap, risk, next(iter(risks.values()))) for name, risk in risks.items()]


def pooling_table(study: Study, bootstrap: Bootstrap) -> list[Figures]:
    """The paper's Table 2, each row against no pooling: at its best window, and with the window chosen in-fold."""
    rows, reference = [], study.risk(study.design.model("none", 0))
    for pooling, models in study.design.candidates().items():
        windows = [{"neighbours": m.neighbours} | _against(bootstrap, study.risk(m), reference) for m in models]
        nested = study.nested(models)
        honest = {
            **with_interval("auc", bootstrap.estimate(auc, nested.risk)),
            **with_interval("auc_difference", bootstrap.difference(auc, nested.risk, reference)),
            **with_interval("f2", bootstrap.estimate(f2, nested.called)),
            "neighbours": nested.neighbours,
        }
        best = max(windows, key=lambda window: window["auc"])
        rows.append({"pooling": pooling, **best, "nested": honest, "windows": windows})
    return rows


def worst_grade_table(cohort: Cohort, risk: Floats, own_risk: Floats) -> list[Figures]:
    """How often sections chosen among a volume's labelled slices hold a high-risk one, against even spacing.

    Only volumes where the choice matters count: those with both kinds of slice, and more slices than sections.
    """
    volumes: dict[Source, list[int]] = defaultdict(list)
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
            shares = {"chosen": chosen, "evenly_spaced": even, "difference": chosen - even}
            row: Figures = {"sections": top, "volumes": len(found)}
            for name, values in shares.items():
                row |= with_interval(name, mean_by_patient(values, patients))
            rows.append(row)
    return rows

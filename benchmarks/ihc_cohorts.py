"""The IHC model on real patients' slides, at hospitals that it has not seen. The labels are diagnoses, not requests."""

from collections import defaultdict

from sklearn.model_selection import StratifiedGroupKFold

from cohorts import FOLDER, SLIDES, read_cohort
from ihcreq import LabelledSlide, Tiles, decide, fit_requester
from real_tissue_slides import compare, rates, simple_scores
from workspace import workspace

with workspace(__doc__, cohorts=FOLDER) as (_, given):
    for name in SLIDES:
        bags, table = read_cohort(given.cohorts, name)
        slides = list(map(LabelledSlide, map(Tiles, bags), table["patient"], table["positive"].astype(bool).tolist()))
        for held_out in ("patient", "site"):
            tested, scores, decisions = [], defaultdict(list), []
            folds = StratifiedGroupKFold(5, shuffle=True, random_state=0).split(bags, table["label"], table[held_out])
            for fold, (rest, test) in enumerate(folds):
                training = [slides[row] for row in rest]
                requester = fit_requester(training)[0]
                score = simple_scores(training)
                for slide in (slides[row] for row in test):
                    found = requester.assess(slide.tiles)
                    tested.append((fold, slide))
                    decisions.append(decide(found, requester.threshold).decision)
                    for kind, value in score(slide, found).items():
                        scores[kind].append(value)
            compare(f"{name}, by {held_out}", tested, scores, rates(decisions, [s.requested for _, s in tested]))

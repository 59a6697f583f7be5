"""The whole IHC model on slides constructed from two laboratories' tissue: against simple scores, adapted, and
given tissue that it should not know. It shares `--keep` with real_tissue.py.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from ihcreq import (
    MOST_UNFAMILIAR,
    Heads,
    LabelledSlide,
    Settings,
    Tiles,
    adapt_requester,
    baselines,
    decide,
    fit_requester,
)
from mil3d.metrics import Bootstrap
from pathio import open_slide
from real_tissue import linear_head
from real_tissue_cells import HALVES, Encoding, Tissues, Window, shares
from real_tissue_pictures import INPUTS, halves, mean_auc
from workspace import workspace

WINDOW, SETTINGS = Window(), Settings(Heads(tiles=600))
DRAWS = {
    "the first": [np.arange(50)],
    "five runs": [np.roll(np.arange(50), -start) for start in range(0, 50, 10)],
    "five at random": [np.random.default_rng(seed).permutation(50) for seed in range(5)],
}
"""Orders in which to take pairs of a control and a requested slide. A run of them comes from only a few cores."""


def as_tiles(pieces, kept=slice(None)):
    features, centres = [WINDOW(cells)[kept] for cells in pieces], [WINDOW.centres_um(cells)[kept] for cells in pieces]
    return Tiles(np.vstack(features), np.vstack(centres), pieces=np.arange(len(pieces)).repeat(len(features[0])))


class Cohorts:
    """Every other slide is requested. A slide's `patient` ends with the patch that its focus came from."""

    def __init__(self, tissues, encoding):
        self.tissues, self.cells = tissues, tissues.cells(encoding)

    def small(self, lab, half, count):
        """Four pieces of 0.26 mm2. One holds a disc of Gleason 3, or in a control of other benign tissue."""
        fields, random = self.cells[lab, "fields", half], np.random.default_rng(half)
        for number in range(count):
            own = number % len(fields)
            pieces = [fields[own], *(fields[2 * other] for other in random.integers(len(fields) // 2, size=3))]
            source = own % len(self.cells[lab, 3])
            yield self._slide(pieces, self.tissues.foci[lab, half][own], number, f"{lab}{half} {source}")

    def large(self, lab, half, count, control=0):
        """One piece of 1 mm2, 50 to 90% of it from two neighbouring patches of Gleason 3, or of the `control` kind."""
        benign, *sources = (halves(self.cells[lab, grade])[half] for grade in (0, control, 3))
        random, side = np.random.default_rng(half), len(benign[0])
        across = 32 // side
        for number in range(count):
            source, first = sources[number % 2], number // 2 % (len(benign) - 1)
            inside = np.arange(across**2).reshape(across, across) < random.uniform(0.5, 0.9) * across**2
            own = benign[random.integers(len(benign) - 3) :][:4], source[first : first + 2]
            rows = [[np.rot90(random.choice(own[int(i)]), random.integers(4)) for i in row] for row in inside]
            cells, mask = np.vstack(list(map(np.hstack, rows))), np.kron(inside, np.ones((side, side)))
            yield self._slide([cells], mask[..., np.newaxis], number, f"{lab}{half} {2 * first + number % 2}")

    def graded(self, lab, half, count):
        return self.large(lab, half, count, control=4)

    def _slide(self, pieces, mask, number, source):
        tiles, held = as_tiles(pieces), WINDOW(mask)[:, 0]
        foci = [Tiles(tiles.features[np.flatnonzero(held >= 0.75 * held.max())])] if number % 2 else []
        return LabelledSlide(tiles, source, bool(number % 2), foci)


def compare(title, tested, scores, notes=""):
    """Each model's mean AUC over the tests, and the first one's lead over it. `tested` holds (test, slide)."""
    tasks, slides = zip(*tested, strict=True)
    bootstrap = Bootstrap([slide.requested for slide in slides], [slide.patient for slide in slides], resamples=500)
    statistic, first, figures = mean_auc(tasks), next(iter(scores.values())), []
    for name, own in scores.items():
        _, low, high = bootstrap.difference(statistic, first, own)
        lead = "" if own is first else f" ({low:+.3f}, {high:+.3f})"
        figures.append(f"{name} {bootstrap.estimate(statistic, own).value:.3f}{lead}")
    print(f"{title}: {'; '.join(figures)}{notes}", flush=True)


def simple_scores(training):
    """A function that gives a slide's score from its assessment, and the two that the model should beat."""
    means = [[s.tiles.features.mean(0)[None] for s in training if s.requested == side] for side in (True, False)]
    on_the_mean = linear_head(*means)
    return lambda slide, found: {
        "model": found.score,
        "top tiles": baselines(found.outputs)["top_k_mean"],
        "slide's mean": on_the_mean(slide.tiles.features.mean(0)[None])[0],
    }


def against_simple_scores(cohorts):
    for make, outlines in product((cohorts.small, cohorts.large, cohorts.graded), (True, False)):
        tested, scores = [], defaultdict(list)
        for lab, half in HALVES[:2] if make == cohorts.graded else HALVES:
            training = [slide if outlines else replace(slide, foci=()) for slide in make(lab, half, 80)]
            requester, score = fit_requester(training, SETTINGS)[0], simple_scores(training)
            for slide in make(lab, 1 - half, 200):
                tested.append((f"{lab}{half}", slide))
                for name, value in score(slide, requester.assess(slide.tiles)).items():
                    scores[name].append(value)
        compare(f"{make.__name__}, {'with' if outlines else 'without'} outlines", tested, scores)


def adapted(cohorts):
    """The old model knows one laboratory. Half of the other's patches adapt it, and the other half test it."""
    for make, (there, here) in product((cohorts.small, cohorts.large), ("AB", "BA")):
        old = fit_requester([*make(there, 0, 60), *make(there, 1, 60)], SETTINGS)[0]
        local = [list(make(here, half, 100)) for half in (0, 1)]
        whole = [fit_requester(slides, SETTINGS)[0] for slides in local]
        fixed = [
            {
                name: [model.assess(slide.tiles).score for slide in local[1 - half]]
                for name, model in (("old", old), ("all local", whole[half]))
            }
            for half in (0, 1)
        ]
        for requested, way in (*product([20], DRAWS), (10, "the first"), (30, "the first")):
            tested, scores, decisions = [], defaultdict(list), []
            for half, (draw, pairs) in product((0, 1), enumerate(DRAWS[way])):
                few = [local[half][n] for n in (*2 * pairs[:requested] + 1, *2 * pairs[: 40 - requested])]
                model, alone = adapt_requester(old, few, SETTINGS).requester, fit_requester(few, SETTINGS)[0]
                for slide in local[1 - half]:
                    tested.append((f"{half} {draw}", slide))
                    found = model.assess(slide.tiles)
                    decisions.append(decide(found, model.threshold).decision)
                    scores["adapted"].append(found.score)
                    scores["local alone"].append(alone.assess(slide.tiles).score)
                for name, values in fixed[half].items():
                    scores[name] += values
            title = f"{make.__name__}, {there} to {here}, {requested} of 40 requested, {way}"
            compare(title, tested, scores, rates(decisions, [slide.requested for _, slide in tested]))


def rates(decisions, requested):
    ordered, requested = np.equal(decisions, "request"), np.array(requested)
    return (
        f"; assessed {np.not_equal(decisions, 'not_assessed').mean():.0%}, "
        f"sensitivity {ordered[requested].mean():.2f}, false positives {ordered[~requested].mean():.2f}"
    )


def unfamiliar(cohorts, restained, skin):
    with open_slide(skin) as slide:
        rgb = slide.reader(0, (0, 0), slide.shape)
    tissue = WINDOW(shares(cv2.blur(rgb, (9, 9)).min(2) < 210))[:, 0] > 0.5
    organ = as_tiles([np.concatenate(Encoding()(rgb)[1:], 2)], tissue)
    for kind, (lab, half) in product((Cohorts.small, Cohorts.large), HALVES):
        requester, other = fit_requester(list(kind(cohorts, lab, half, 80)), SETTINGS)[0], "B" if lab == "A" else "A"
        tests = {
            "new cores": [slide.tiles for slide in kind(cohorts, lab, 1 - half, 100)],
            "restained": [slide.tiles for slide in kind(restained, lab, 1 - half, 100)],
            "the other laboratory": [slide.tiles for slide in kind(cohorts, other, half, 100)],
            "skin": [organ],
        }
        for name, slides in tests.items():
            found = [requester.assess(tiles) for tiles in slides]
            refused, held = np.array(
                [(own.unfamiliar_share > MOST_UNFAMILIAR, own.unfamiliar.any()) for own in found]
            ).T
            print(
                f"trained on {kind.__name__} {lab}{half}, {name}: {refused.mean():.0%} of slides refused, "
                f"and {(refused | held).mean():.0%} never cleared"
            )


if __name__ == "__main__":
    with workspace(__doc__, **INPUTS, skin="OpenSlide's CMU-1-Small-Region.svs") as (folder, given):
        tissues = Tissues(folder, given.first, given.second, given.biopsy)
        cohorts = Cohorts(tissues, Encoding())
        unfamiliar(cohorts, Cohorts(tissues, Encoding(colour="jittered+balanced")), given.skin)
        against_simple_scores(cohorts)
        adapted(cohorts)

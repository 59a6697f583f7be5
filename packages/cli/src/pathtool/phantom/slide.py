"""H&E slides of a needle core, some with a focus that would prompt IHC."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from pathio import write_pyramid
from pathtool.files import write_json
from pathtool.phantom.anatomy import draw_anatomy
from pathtool.phantom.fields import Field
from pathtool.progress import Progress, silent
from pathtool.results.geojson import annotation
from pathtool.tables.write import write_csv

_STAINS = np.array([[0.65, 0.75, 0.3], [0.1, 0.95, 0.42]], np.float32)


@dataclass(frozen=True)
class PhantomSlide:
    """At 1 um a pixel. Benign glands and sheets of plain cancer are certain; a focus of small glands is not."""

    seed: int
    ambiguous: bool
    length_um: int = 2048
    width_um: int = 768

    def focus(self) -> shapely.Polygon | None:
        """The truth, as x, y."""
        random = np.random.default_rng((self.seed, 30))
        x, radius = random.uniform((0.15 * self.length_um, 100), (0.85 * self.length_um, 150))
        return shapely.Point(x, self._middle(x) + random.uniform(-50, 50)).buffer(radius) if self.ambiguous else None

    def pixels(self) -> NDArray[np.uint8]:
        random, shape = np.random.default_rng((self.seed, 31)), (self.width_um, self.length_um)
        y, x = np.ogrid[: shape[0], : shape[1]]
        ragged = Field((self.seed, 32), shape, (80, 70, 70)).at(0)
        taper = np.sqrt((1 - np.abs(2.1 * x / shape[1] - 1.05) ** 8).clip(0))
        tissue = np.abs(y - self._middle(x)) < 0.27 * shape[0] * taper * (1 + 0.05 * ragged)
        crowded = np.zeros(shape, np.uint8)
        if focus := self.focus():
            cv2.fillPoly(crowded, [shapely.get_coordinates(focus).astype(np.int32)], (1,))
        # Plain cancer is as common with a focus as without, so it says nothing of the label.
        cancer = (np.abs(x - random.uniform(0, shape[1]) + 30 * ragged) < 200) & (random.random() < 0.5)
        anatomy = draw_anatomy(self.seed, 100.0, tissue, cancer & tissue & (crowded == 0), crowded > 0)
        amounts = cv2.GaussianBlur(np.dstack([2.0 * anatomy.nuclei, 1.0 * anatomy.cytoplasm]), (0, 0), 0.7)
        stains = _STAINS * random.uniform(0.8, 1.2, (2, 1)) * random.uniform(0.93, 1.07, (2, 3))
        rgb = np.exp(-cv2.transform(amounts, stains.T)) * np.float32(random.uniform(238, 250))
        if random.random() < 0.3:
            ink = [(30, 110, 70), (30, 50, 160), (35, 35, 40)][random.integers(3)]
            cv2.line(rgb, (100, 20), (random.integers(400, 1000).item(), 35), ink, 40, cv2.LINE_AA)
        return np.asarray((rgb + 1.5 * random.standard_normal(rgb.shape, np.float32)).clip(0, 255), np.uint8)

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_pyramid(path, self.pixels(), 1.0)

    def _middle(self, x: NDArray[np.int64] | float) -> NDArray[np.float64]:
        return np.asarray(self.width_um * (0.52 + 0.08 * np.sin(x / 500 + self.seed)))


def write_slide_cohort(folder: Path, patients: int = 40, seed: int = 0, progress: Progress = silent) -> Path:
    """Write `slides/`, `outlines/` and `manifest.csv`, whose path is returned. The labels are the phantom's truth."""
    rows = []
    with progress("Making phantom slides", patients) as advance:
        for number in range(1, patients + 1):
            name, slide = f"patient-{number:02}", PhantomSlide(20_000 * (seed + 1) + number, number % 2 == 1)
            slide.write(folder / f"slides/{name}.tiff")
            outlines = ""
            if focus := slide.focus():
                outlines = f"outlines/{name}.geojson"
                write_json(folder / outlines, annotation(shapely.geometry.mapping(focus), "Reason 2"))
            rows.append((name, f"slides/{name}.tiff", int(slide.ambiguous), outlines))
            advance(1)
    write_csv(folder / "manifest.csv", ("patient", "slide", "ihc_requested", "annotations"), rows)
    return folder / "manifest.csv"

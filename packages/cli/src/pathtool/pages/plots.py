"""Plots, as images that a page holds inline."""

import io
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from pathtool.pages.images import data_uri

if TYPE_CHECKING:
    from mil3d.calibration import Reliability

INK, ACCENT, GREY, BLUE = "#241b2f", "#b0246a", "#8a8496", "#2a6fb0"
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=[ACCENT, BLUE, "#d98a1f", "#2e8b6a", GREY, "#6b4fb3", INK]),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 10,
    "legend.frameon": False,
    "svg.hashsalt": "pathtool",
    "text.parse_math": False,  # Users' labels may hold dollar signs.
}
_DRAWING = threading.RLock()
"""Matplotlib's settings are the whole process's, and a Dask worker may have several threads."""


@contextmanager
def figure(width: float = 4.2, height: float = 3.9) -> Iterator[tuple[Figure, Axes]]:
    with _DRAWING, matplotlib.rc_context(_STYLE):
        drawing = _Plot((width, height))
        yield drawing, drawing.add_subplot()


def as_uri(drawing: Figure) -> str:
    return data_uri("image/svg+xml", _svg(drawing))


class _Plot(Figure):
    def _repr_svg_(self) -> str:
        """A notebook shows it without pyplot."""
        return _svg(self).decode()


def _svg(drawing: Figure) -> bytes:
    with _DRAWING, matplotlib.rc_context(_STYLE), io.BytesIO() as svg:
        drawing.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
        return svg.getvalue()


def roc_plot(truth: ArrayLike, scores: Mapping[str, ArrayLike]) -> str:
    from sklearn.metrics import roc_curve  # Importing it takes a second, which a result's own plot need not.

    with figure() as (drawing, axes):
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        for name, values in scores.items():
            axes.plot(*roc_curve(truth, values)[:2], label=name)
        axes.set(xlabel="False-positive rate", ylabel="Sensitivity")
        axes.legend(loc="lower right")
    return as_uri(drawing)


def calibration_plot(found: "Reliability") -> str:
    with figure() as (drawing, axes):
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        axes.plot(found.predicted, found.observed, marker="o")
        for predicted, observed, count in zip(found.predicted, found.observed, found.counts, strict=True):
            axes.annotate(f"n={count}", (predicted, observed), (5, -12), textcoords="offset points", color=GREY)
        axes.set(xlabel="Predicted probability", ylabel="Observed frequency")
    return as_uri(drawing)


def pca_plot(vectors: ArrayLike, labels: ArrayLike, held_out: ArrayLike | None = None) -> str:
    """The first two principal components. Samples that the model was trained on are drawn hollow."""
    from sklearn.decomposition import PCA

    names, values = np.asarray(labels), np.asarray(vectors, np.float64)
    unseen = np.ones(len(names), bool) if held_out is None else np.asarray(held_out)
    with np.errstate(invalid="ignore"):  # Identical vectors have no variance to share out.
        points = PCA(2, random_state=0).fit_transform(values)
    with figure() as (drawing, axes):
        for number, name in enumerate(np.unique(names)[::-1]):
            axes.plot(*points[(names == name) & ~unseen].T, "o", color=f"C{number}", fillstyle="none", alpha=0.6)
            axes.plot(*points[(names == name) & unseen].T, "o", color=f"C{number}", label=f" {name}")
        axes.set(xlabel="Component 1", ylabel="Component 2", xticks=[], yticks=[])
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    return as_uri(drawing)

"""Plots, as images that a page holds inline."""

import io
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA
from sklearn.metrics import roc_curve

from mil3d.calibration import Reliability
from pathtool.pages.images import data_uri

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
def figure(width: float = 4.2, height: float = 3.9) -> Iterator[tuple[Axes, Callable[[], str]]]:
    """Axes to draw on, and the function that turns the drawing into an image address."""
    with _DRAWING, matplotlib.rc_context(_STYLE):
        drawing = Figure((width, height))

        def as_uri() -> str:
            svg = io.BytesIO()
            drawing.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
            return data_uri("image/svg+xml", svg.getvalue())

        yield drawing.add_subplot(), as_uri


def roc_plot(truth: ArrayLike, scores: Mapping[str, ArrayLike]) -> str:
    with figure() as (axes, as_uri):
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        for name, values in scores.items():
            axes.plot(*roc_curve(truth, values)[:2], label=name)
        axes.set(xlabel="False-positive rate", ylabel="Sensitivity")
        axes.legend(loc="lower right")
        return as_uri()


def calibration_plot(found: Reliability) -> str:
    with figure() as (axes, as_uri):
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        axes.plot(found.predicted, found.observed, marker="o")
        for predicted, observed, count in zip(found.predicted, found.observed, found.counts, strict=True):
            axes.annotate(f"n={count}", (predicted, observed), (5, -12), textcoords="offset points", color=GREY)
        axes.set(xlabel="Predicted probability", ylabel="Observed frequency")
        return as_uri()


def pca_plot(vectors: ArrayLike, labels: ArrayLike, held_out: ArrayLike | None = None) -> str:
    """The first two principal components. Samples that the model was trained on are drawn hollow."""
    names, values = np.asarray(labels), np.asarray(vectors, np.float64)
    unseen = np.ones(len(names), bool) if held_out is None else np.asarray(held_out)
    with np.errstate(invalid="ignore"):  # Identical vectors have no variance to share out.
        points = PCA(2, random_state=0).fit_transform(values)
    with figure() as (axes, as_uri):
        for number, name in enumerate(np.unique(names)[::-1]):
            axes.plot(*points[(names == name) & ~unseen].T, "o", color=f"C{number}", fillstyle="none", alpha=0.6)
            axes.plot(*points[(names == name) & unseen].T, "o", color=f"C{number}", label=f" {name}")
        axes.set(xlabel="Component 1", ylabel="Component 2", xticks=[], yticks=[])
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
        return as_uri()

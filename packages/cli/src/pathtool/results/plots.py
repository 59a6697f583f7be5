"""A result's plots, for its report and for a notebook."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from pathtool.pages import plots
from pathtool.results.core_view import CoreView
from pathtool.results.profile import Profile


def profile_plot(profile: Profile, chosen_um: Sequence[float]) -> Figure:
    columns = profile.columns()
    read, empty = ~np.isnan(columns["patches"]), columns["patches"] == 0
    depths = columns["depth_um"][read]
    # The line breaks where there is no tissue, and passes over what a search left without its context.
    shown = ~np.isnan(columns["risk"]) | empty
    at, risk, spread = (columns[name][shown] for name in ("depth_um", "risk", "spread"))
    with plots.figure(11, 2.9) as (drawing, axes):
        marker = "." if len(depths) < 30 or not read.all() else ""
        band = ((risk - spread).clip(0, 1), (risk + spread).clip(0, 1))
        axes.fill_between(at, *band, color=plots.ACCENT, alpha=0.2, linewidth=0)
        axes.plot(at, risk, color=plots.ACCENT, marker=marker, linewidth=2, label="Risk, with its spread")
        axes.plot(depths, columns["own_risk"][read], color=plots.INK, linewidth=0.8, label="Each slice alone")
        if not read.all():
            axes.plot(depths, np.full(len(depths), 1.02), "|", color=plots.BLUE, label="Slices read by the search")
        edges = np.concatenate([depths[:1], (depths[1:] + depths[:-1]) / 2, depths[-1:]])
        if (thin := (np.array(profile.grazing) | empty)[read]).any():
            axes.stairs(thin * 1.03, edges, fill=True, color="#e9e6ee", zorder=0, label="Little or no tissue")
        for rank, depth in enumerate(chosen_um, 1):
            axes.plot([depth] * 2, [0, 1.08], color=plots.INK, linewidth=0.8, linestyle=":", clip_on=False)
            _badge(axes, depth, 1.13, rank)
        axes.set(xlabel="Depth (µm)", ylabel="Risk", ylim=(-0.02, 1.03))
        axes.margins(x=0.01)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=4)
    return drawing


def write_core_plot(file: Path, view: CoreView, chosen_um: Sequence[float]) -> None:
    """The biopsy from its side."""
    rgb = view.painted(*map(to_rgb, ("white", "#cfc8dc", plots.ACCENT)))
    length_mm, half = view.tissue.shape[1] * view.step_um / 1000, np.diff(view.depths_um).mean() / 2
    with plots.figure(11, 2.4) as (drawing, axes):
        extent = (0, length_mm, view.depths_um[-1] + half, view.depths_um[0] - half)
        axes.imshow(rgb.clip(0, 1), extent=extent, aspect="auto", interpolation="nearest")
        for rank, depth in enumerate(chosen_um, 1):
            axes.axhline(depth, color=plots.INK, linewidth=0.8, linestyle=":")
            _badge(axes, 1.015 * length_mm, depth, rank)
        axes.set(xlabel=f"Along the core, {view.axis} (mm)", ylabel="Depth (µm)")
        drawing.savefig(file, dpi=130, bbox_inches="tight")


def _badge(axes: Axes, x: float, y: float, rank: int) -> None:
    axes.text(x, y, str(rank), color="white", ha="center", va="center", bbox={"boxstyle": "circle", "color": plots.INK})


def ambiguity_plot(table: Mapping[str, NDArray[Any]], side_um: float) -> Figure:
    centres = np.column_stack([table["x_um"], table["y_um"]])
    squares = centres[:, np.newaxis] + side_um / 2 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    with plots.figure(8, 4) as (drawing, axes):
        shades = PolyCollection(list(squares), array=table["probability"], cmap="RdPu", clim=(-0.1, 1), linewidth=0)
        drawing.colorbar(axes.add_collection(shades), label="Ambiguity", boundaries=np.linspace(0, 1, 21))
        axes.autoscale()
        axes.set(xlabel="x (µm)", ylabel="y (µm)", aspect="equal")
        axes.invert_yaxis()
    return drawing

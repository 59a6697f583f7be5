"""The biopsy from its side, as a report shows it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb

from pathtool.pages import plots
from pathtool.results.core_view import CoreView

_TISSUE = "#cfc8dc"


def write_core_plot(file: Path, view: CoreView, chosen_um: Sequence[float]) -> None:
    paper, tissue, accent = (np.array(to_rgb(colour)) for colour in ("white", _TISSUE, plots.ACCENT))
    rgb = paper + np.sqrt(view.tissue)[..., np.newaxis] * (tissue - paper)
    rgb += view.risk[..., np.newaxis] ** 2 * (accent - rgb)  # Squared, so that a low risk leaves the tissue grey.
    length_mm, half = view.tissue.shape[1] * view.step_um / 1000, np.diff(view.depths_um).mean() / 2
    with plots.figure(11, 2.4) as (drawing, axes):
        extent = (0, length_mm, view.depths_um[-1] + half, view.depths_um[0] - half)
        axes.imshow(rgb.clip(0, 1), extent=extent, aspect="auto", interpolation="nearest")
        for rank, depth in enumerate(chosen_um, 1):
            axes.axhline(depth, color=plots.INK, linewidth=0.8, linestyle=":")
            badge = {"boxstyle": "circle", "color": plots.INK}
            axes.text(1.015 * length_mm, depth, str(rank), color="white", ha="center", va="center", bbox=badge)
        axes.set(xlabel=f"Along the core, {view.axis} (mm)", ylabel="Depth (µm)")
        drawing.savefig(file, dpi=130, bbox_inches="tight")

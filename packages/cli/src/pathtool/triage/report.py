"""One volume's `report.html`, `sections/` and `patches.npz`."""

from pathlib import Path
from typing import Any

import numpy as np

from pathio import Section, in_order, thread_pool, usable_cores
from pathtool.batch.patch_maps import write_patch_maps
from pathtool.encoding.volumes import BiopsyFeatures
from pathtool.pages import plots
from pathtool.pages.render import write_page
from pathtool.triage.carp3d import FeatureFiles
from pathtool.triage.findings import Findings
from pathtool.triage.model import TriageModel
from pathtool.triage.pictures import attended_section
from pathtool.triage.sections import write_section

_DRAWN_AT_ONCE = 3


def write_report(
    folder: Path,
    name: str,
    findings: Findings,
    stack: BiopsyFeatures | FeatureFiles,
    model: TriageModel,
    result: dict[str, Any],
) -> None:
    views = {}
    if isinstance(stack, BiopsyFeatures):
        _write_attention(folder, findings, stack)

        def draw(section: Section) -> tuple[int, dict[str, Any]]:
            file, rgb = write_section(folder / "sections", section)
            attended = attended_section(rgb, stack, section.index, findings.profile.attention[section.index])
            return section.index, {"file": f"sections/{file.name}", "attended": attended}

        threads = min(usable_cores(), _DRAWN_AT_ONCE)
        with thread_pool(threads) as pool:
            views = dict(in_order(pool, draw, stack.biopsy.sections(findings.chosen), ahead=threads - 1))
    write_page(
        folder / "report.html",
        "triage.html",
        name=name,
        result=result,
        card=model.card,
        views=views,
        profile=_profile_plot(findings) if findings.chosen and len(findings.slices) > 1 else None,
    )


def _write_attention(folder: Path, findings: Findings, stack: BiopsyFeatures) -> None:
    profile = findings.profile
    positions = np.concatenate([stack.layout(index)[0] for index in np.flatnonzero(profile.read).tolist()])
    values = {"slice": np.repeat(findings.slices, profile.patches), "attention": np.concatenate(profile.attention)}
    write_patch_maps(folder, stack.recipe.patching.patch_um, positions, **values)


def _profile_plot(findings: Findings) -> str:
    profile, read = findings.profile, findings.profile.read
    depths = profile.depths_um[read]
    # The line breaks where there is no tissue, and passes over what a search left without its context.
    shown = read & (~np.isnan(profile.risk) | (profile.patches == 0))
    at, risk, spread = profile.depths_um[shown], profile.risk[shown], profile.spread[shown]
    with plots.figure(11, 2.9) as (axes, as_uri):
        marker = "." if len(depths) < 30 or not read.all() else ""
        band = ((risk - spread).clip(0, 1), (risk + spread).clip(0, 1))
        axes.fill_between(at, *band, color=plots.ACCENT, alpha=0.2, linewidth=0)
        axes.plot(at, risk, color=plots.ACCENT, marker=marker, linewidth=2, label="Risk, with its spread")
        axes.plot(depths, profile.own_risk[read], color=plots.INK, linewidth=0.8, label="Each slice alone")
        if not read.all():
            axes.plot(depths, np.full(len(depths), 1.02), "|", color=plots.BLUE, label="Slices read by the search")
        edges = np.concatenate([depths[:1], (depths[1:] + depths[:-1]) / 2, depths[-1:]])
        thin = (findings.grazing | (profile.patches == 0))[read]
        if thin.any():
            axes.stairs(thin * 1.03, edges, fill=True, color="#e9e6ee", zorder=0, label="Little or no tissue")
        for rank, index in enumerate(findings.chosen, 1):
            depth = profile.depths_um[index]
            axes.plot([depth] * 2, [0, 1.08], color=plots.INK, linewidth=0.8, linestyle=":", clip_on=False)
            badge = {"boxstyle": "circle", "color": plots.INK}
            axes.text(depth, 1.13, str(rank), color="white", ha="center", va="center", bbox=badge)
        axes.set(xlabel="Depth (µm)", ylabel="Risk", ylim=(-0.02, 1.03))
        axes.margins(x=0.01)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=4)
        return as_uri()

"""One volume's `report.html` and `sections/`."""

from pathlib import Path
from typing import Any

import numpy as np

from pathtool.encoding.volumes import BiopsyFeatures
from pathtool.pages import plots
from pathtool.pages.render import write_page
from pathtool.triage.carp3d import FeatureFiles
from pathtool.triage.findings import Findings
from pathtool.triage.model import TriageModel
from pathtool.triage.pictures import attended_section
from pathtool.triage.sections import write_section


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
        for section in stack.biopsy.sections(findings.chosen):
            file, rgb = write_section(folder / "sections", section)
            attended = attended_section(rgb, stack, section.index, model.classifier)
            views[section.index] = {"file": f"sections/{file.name}", "attended": attended}
    write_page(
        folder / "report.html",
        "triage.html",
        name=name,
        result=result,
        card=model.card,
        views=views,
        profile=_profile_plot(findings) if findings.chosen and len(findings.slices) > 1 else None,
    )


def _profile_plot(findings: Findings) -> str:
    profile, depths = findings.profile, findings.profile.depths_um
    with plots.figure(11, 2.9) as (axes, as_uri):
        marker = "." if len(depths) < 30 else ""
        band = ((profile.risk - profile.spread).clip(0, 1), (profile.risk + profile.spread).clip(0, 1))
        axes.fill_between(depths, *band, color=plots.ACCENT, alpha=0.2, linewidth=0)
        axes.plot(
            depths,
            profile.risk,
            color=plots.ACCENT,
            marker=marker,
            linewidth=2,
            label="Risk, with its spread",
        )
        axes.plot(depths, profile.own_risk, color=plots.INK, marker=marker, linewidth=0.8, label="Each slice alone")
        edges = np.concatenate([depths[:1], (depths[1:] + depths[:-1]) / 2, depths[-1:]])
        thin = findings.grazing | (profile.patches == 0)
        if thin.any():
            axes.stairs(thin * 1.03, edges, fill=True, color="#e9e6ee", zorder=0, label="Little or no tissue")
        for rank, index in enumerate(findings.chosen, 1):
            axes.plot([depths[index]] * 2, [0, 1.08], color=plots.INK, linewidth=0.8, linestyle=":", clip_on=False)
            badge = {"boxstyle": "circle", "color": plots.INK}
            axes.text(depths[index], 1.13, str(rank), color="white", ha="center", va="center", bbox=badge)
        axes.set(xlabel="Depth (µm)", ylabel="Risk", ylim=(-0.02, 1.03))
        axes.margins(x=0.01)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=3)
        return as_uri()

"""One volume's `report.html`, profile, `sections/` and `patches.npz`."""

from pathlib import Path

import numpy as np

from pathio import Section, in_order, thread_pool, usable_cores
from pathtool.encoding.volumes import PixelStack, Stack
from pathtool.pages import plots
from pathtool.pages.images import data_uri
from pathtool.pages.render import write_page
from pathtool.results import VolumeResult
from pathtool.results.core_view import along_core
from pathtool.results.layers import write_risk_layer
from pathtool.results.patch_maps import write_patch_maps
from pathtool.results.patients import CORE_PICTURE
from pathtool.results.plots import write_core_plot
from pathtool.triage.findings import Findings
from pathtool.triage.model import TriageModel
from pathtool.triage.pictures import AttendedSection, attended_section
from pathtool.triage.sections import write_section

_DRAWN_AT_ONCE = 3


def write_report(folder: Path, result: VolumeResult, findings: Findings, stack: Stack, model: TriageModel) -> None:
    findings.by_slice().write_in(folder)
    views, core, in_draft = {}, None, result.at(folder)
    if isinstance(stack, PixelStack):
        _write_attention(folder, findings, stack)
        if result.outcome == "scored" and result.slices > 1 and (view := along_core(in_draft)):
            write_risk_layer(in_draft)
            write_core_plot(folder / CORE_PICTURE, view, [chosen.depth_um for chosen in result.selected])
            core = data_uri("image/png", (folder / CORE_PICTURE).read_bytes())

        def draw(section: Section) -> tuple[int, tuple[str, AttendedSection]]:
            file, rgb = write_section(folder / "sections", section)
            attended = attended_section(rgb, stack, section.index, findings.profile.attention[section.index])
            return section.index, (f"sections/{file.name}", attended)

        threads = min(usable_cores(), _DRAWN_AT_ONCE)
        with thread_pool(threads) as pool:
            views = dict(in_order(pool, draw, stack.biopsy.sections(findings.chosen), ahead=threads - 1))
    profile = plots.as_uri(in_draft.plot()) if result.selected and result.slices > 1 else None
    write_page(
        folder / "report.html", "triage.html", result=result, card=model.card, views=views, profile=profile, core=core
    )


def _write_attention(folder: Path, findings: Findings, stack: PixelStack) -> None:
    profile, side = findings.profile, stack.patching.patch_um
    corners, tissue_mm2 = map(
        np.concatenate, zip(*map(stack.layout, np.flatnonzero(profile.read).tolist()), strict=True)
    )
    values = {"slice": np.repeat(findings.slices, profile.patches), "attention": np.concatenate(profile.attention)}
    write_patch_maps(folder, side, corners + side / 2, tissue=tissue_mm2 / (side / 1000) ** 2, **values)

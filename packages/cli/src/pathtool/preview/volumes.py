"""One volume's preview."""

import numpy as np

from mil3d import evenly_spaced
from pathio import Biopsy, Patching, cut_patches
from pathtool.preview.pictures import PICTURE_PX, RGB, stacked
from pathtool.results import Settings
from pathtool.results.preview import Preview

_SAMPLED_SLICES, _SHOWN_SLICES = 11, 3


def preview_volume(biopsy: Biopsy, patching: Patching) -> tuple[Preview, RGB | None]:
    """The findings, and a few sections in false colour."""
    biopsy.check_pixels()
    areas, counts, pictures, notes = {}, [], {}, []
    for section in biopsy.sections(evenly_spaced(biopsy.depths_um, _SAMPLED_SLICES)):
        shares = cut_patches(section, patching).tissue
        areas[section.index] = round(float(shares.sum()) * (patching.patch_um / 1000) ** 2, 3)
        counts.append(len(shares))
        if len(shares):
            pictures[section.index] = section.false_colour(max(*biopsy.pixel_um, max(biopsy.size_um) / PICTURE_PX))
            notes.append(section.exposure_warning)
    with_tissue = list(pictures)
    shown = [with_tissue[i] for i in evenly_spaced(with_tissue, _SHOWN_SLICES)] if with_tissue else []
    found = Preview(
        format=biopsy.volume.format,
        settings=Settings(**biopsy.settings()),
        size_um=(biopsy.n_slices * biopsy.step_um, *biopsy.size_um),
        refusal=None if shown else f"None of {len(areas)} slices through it has tissue. Check it and its channels.",
        warnings=tuple(filter(None, notes))[:1],
        patches=round(np.mean(counts) * biopsy.n_slices),
        tissue_mm2=max(areas.values()),
        tissue_by_depth=tuple((index * biopsy.step_um, area) for index, area in areas.items()),
        sections=tuple(shown),
    )
    return found, stacked([pictures[index] for index in shown]) if shown else None

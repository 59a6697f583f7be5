"""What the page is told about one case. All that a model said is under `model`, which a blind review lacks."""

import hashlib
import json
from dataclasses import asdict, replace

from mil3d import evenly_spaced
from pathio import PathioError
from pathtool.errors import PathtoolError, explain, worded
from pathtool.records import Json
from pathtool.results import SlideResult, VolumeResult
from pathtool.results.patch_maps import read_patch_maps
from pathtool.review.cases import Case
from pathtool.review.folder import ReviewFolder
from pathtool.review.images import Extent, Images
from pathtool.review.tiles import close_up


def describe_case(folder: ReviewFolder, images: Images, case: Case) -> Json:
    page: Json = {"id": case.id, "name": case.name, "is_slide": case.is_slide, "to_label": folder.to_label(case)}
    extent: Extent | None = None
    try:
        extent = images.extent(case)
    except (PathtoolError, PathioError) as error:
        page["problem"] = worded(error)
        page["stored"] = stored = stored_slices(folder, case)
        if stored and (extent := images.stored_extent(case, stored[0])):
            slices = case.result.slices if isinstance(case.result, VolumeResult) else max(stored) + 1
            extent = replace(extent, slices=slices, step_um=case.step_um or 0)
    page["extent"] = asdict(extent) if extent else None
    page["conventional"] = (
        evenly_spaced(range(extent.slices), case.result.settings.top or 3) if extent and extent.slices else []
    )
    if not folder.blind and isinstance(case.result, SlideResult | VolumeResult):
        page["model"] = _findings(case)
    return page


def stored_slices(folder: ReviewFolder, case: Case) -> list[int]:
    """The sections saved with a case that may be shown. A result's are the model's choice."""
    return [index for index in case.sections or ([] if folder.blind else case.chosen) if case.stored_section(index)]


def describe_readings(folder: ReviewFolder, case: Case, reader: str) -> Json:
    readings = folder.readings([case], reader)[case]
    shown = ("time", "reader", "kind", "subject", "value")
    return {
        "entries": [
            {name: getattr(entry, name) for name in shown} | {"mine": entry.reader.casefold() == reader.casefold()}
            for entry in readings.standing
        ],
        "patient": folder.patient(case, readings),
        "patient_from_table": bool(folder.table.patient(case.source) or case.result.patient),
        "earlier": len(readings.earlier),
        "adoptable": bool(readings.adoptable),
    }


def describe_patches(case: Case, index: int) -> Json:
    return {
        name: values.astype(float).round(5).tolist()
        for name, values in read_patch_maps(case.result.folder, index).items()
    }


def finding_picture(images: Images, case: Case, rank: int) -> bytes:
    """A focus, or the most attended patch of a chosen section."""
    if isinstance(case.result, SlideResult):
        focus, slide = case.result.foci[rank], images.slide(case)
        size_um = slide.pixel_um * (focus.height, focus.width)
        side_um = min(float(size_um.max()), 1000.0)
        top, left = slide.pixel_um * (focus.y, focus.x) + (size_um - side_um) / 2
        return close_up(slide, (top, left), side_um)
    index = case.chosen[rank]
    if not (file := case.stored_section(index)):
        raise IndexError(rank)
    slide, patches = images.slide(case, file), read_patch_maps(case.result.folder, index)
    if not patches:
        side_um = float(slide.size_um.min())
        top, left = (slide.size_um - side_um) / 2
        return close_up(slide, (top, left), side_um)
    best, side_um = patches["attention"].argmax(), float(patches["patch_um"])
    return close_up(slide, (patches["row"][best] * side_um, patches["column"][best] * side_um), side_um)


def proposed_foci(case: Case) -> list[Json]:
    """Each focus's figures and outline. Its id is its outline's, which another model's focus may share."""
    if not isinstance(case.result, SlideResult):
        return []
    return [
        dict(focus) | {"id": hashlib.sha256(json.dumps(outline).encode()).hexdigest()[:16], "outline": outline}
        for focus, outline in zip(case.result.foci, case.result.outlines(), strict=True)
    ]


def _findings(case: Case) -> Json:
    result = case.result
    warnings = [f"Its last run failed. {result.failure}"] if result.failure and not result.is_provisional else []
    warnings += result.warnings
    findings: Json = {"outcome": result.outcome, "score": result.urgency, "warnings": warnings}
    try:
        if isinstance(result, SlideResult):
            warnings += [f"Not assessed: {result.reason}"] if result.reason else []
            findings |= {"threshold": result.threshold, "foci": proposed_foci(case)}
        elif isinstance(result, VolumeResult) and not result.is_provisional:
            findings["chosen"] = [dict(s) | {"stored": bool(case.stored_section(s.slice))} for s in result.selected]
            findings["profile"] = dict(result.profile())
    except (PathtoolError, OSError) as error:
        warnings.append(explain(error) or "")
    return findings

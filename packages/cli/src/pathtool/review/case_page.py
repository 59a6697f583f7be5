"""What the page is told about one case. All that a model said is under `model`, which a blind review lacks."""

from dataclasses import asdict, replace
from typing import Any

from mil3d import evenly_spaced
from pathio import PathioError
from pathtool.errors import PathtoolError, explain, worded
from pathtool.review.cases import Case
from pathtool.review.folder import ReviewFolder
from pathtool.review.images import Extent, Images
from pathtool.review.scores import read_foci, read_patches, read_profile
from pathtool.review.tiles import close_up

Json = dict[str, Any]


def describe_case(folder: ReviewFolder, images: Images, case: Case) -> Json:
    page: Json = {"id": case.id, "name": case.name, "is_slide": case.is_slide, "to_label": folder.to_label(case)}
    extent: Extent | None = None
    try:
        extent = images.extent(case)
    except (PathtoolError, PathioError) as error:
        page["problem"] = worded(error)
        page["stored"] = stored = stored_slices(folder, case)
        if stored and (extent := images.stored_extent(case, stored[0])):
            step_um = case.settings["voxel_um"][case.settings["depth_axis"]]
            extent = replace(extent, slices=case.result.get("slices", max(stored) + 1), step_um=step_um)
    page["extent"] = asdict(extent) if extent else None
    page["conventional"] = (
        evenly_spaced(range(extent.slices), case.settings.get("top", 3)) if extent and extent.slices else []
    )
    if not folder.blind and case.job in ("triage", "ihc"):
        page["model"] = _findings(case)
    return page


def stored_slices(folder: ReviewFolder, case: Case) -> list[int]:
    """The sections saved with a case that may be shown. A result's are the model's choice."""
    chosen = [] if folder.blind else [section["slice"] for section in case.result.get("selected", [])]
    return [index for index in case.result.get("sections", chosen) if case.stored_section(index)]


def describe_readings(folder: ReviewFolder, case: Case, reader: str) -> Json:
    readings = folder.readings([case], reader)[case]
    shown = ("time", "reader", "kind", "subject", "value")
    return {
        "entries": [
            {name: getattr(entry, name) for name in shown} | {"mine": entry.reader.casefold() == reader.casefold()}
            for entry in readings.standing
        ],
        "patient": folder.patient(case, readings),
        "patient_from_table": bool(folder.table.patient(case.source)),
        "earlier": len(readings.earlier),
        "adoptable": bool(readings.adoptable),
    }


def describe_patches(case: Case, index: int) -> Json:
    return {name: values.astype(float).round(5).tolist() for name, values in read_patches(case, index).items()}


def finding_picture(images: Images, case: Case, rank: int) -> bytes:
    """A focus, or the most attended patch of a chosen section."""
    if case.is_slide:
        focus, slide = case.result["foci"][rank], images.slide(case)
        size_um = slide.pixel_um * (focus["height"], focus["width"])
        side_um = min(float(size_um.max()), 1000.0)
        top, left = slide.pixel_um * (focus["y"], focus["x"]) + (size_um - side_um) / 2
        return close_up(slide, (top, left), side_um)
    index = case.result["selected"][rank]["slice"]
    if not (file := case.stored_section(index)):
        raise IndexError(rank)
    slide, patches = images.slide(case, file), read_patches(case, index)
    if not patches:
        side_um = float(slide.size_um.min())
        top, left = (slide.size_um - side_um) / 2
        return close_up(slide, (top, left), side_um)
    best, side_um = patches["attention"].argmax(), float(patches["patch_um"])
    return close_up(slide, (patches["row"][best] * side_um, patches["column"][best] * side_um), side_um)


def _findings(case: Case) -> Json:
    result = case.result
    warnings = [text for text in (case.failure and f"Its last run failed. {case.failure}", *result["warnings"]) if text]
    findings: Json = {"outcome": case.outcome, "score": case.score, "warnings": warnings}
    try:
        if case.is_slide:
            warnings += [f"Not assessed: {result['reason']}"] if result["reason"] else []
            findings |= {"threshold": result["threshold"], "foci": read_foci(case)}
        else:
            findings["chosen"] = [s | {"stored": bool(case.stored_section(s["slice"]))} for s in result["selected"]]
            findings["profile"] = read_profile(case)
    except (PathtoolError, OSError) as error:
        warnings.append(explain(error))
    return findings

"""One report for each patient, over all their biopsies in a folder."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pathtool.files import whole_folder
from pathtool.pages.images import data_uri
from pathtool.pages.render import write_page
from pathtool.results.kinds import VolumeResult
from pathtool.results.result import Result

PATIENTS_FOLDER = "patients"
CORE_PICTURE = "along-core.png"


def patient_report(folder: Path, patient: str) -> Path:
    """Only plain characters are kept as they are, so no two patients share a file."""
    name = re.sub(r"[^A-Za-z0-9 -]", lambda found: f"_{ord(found[0]):x}_", patient)
    return folder / PATIENTS_FOLDER / f"{name[:200]}.html"


def write_patient_reports(folder: Path, results: Iterable[Result]) -> None:
    """What could not be assessed comes first, and then the highest risk."""
    biopsies: dict[str, list[VolumeResult]] = defaultdict(list)
    for result in results:
        if isinstance(result, VolumeResult) and result.patient:
            biopsies[result.person].append(result)
    if not biopsies or ((folder / PATIENTS_FOLDER).exists() and not _is_ours(folder / PATIENTS_FOLDER)):
        return
    with whole_folder(folder / PATIENTS_FOLDER) as draft:
        for patient, own in biopsies.items():
            own.sort(key=lambda result: (result.urgency is not None, -(result.urgency or 0)))
            files = {result.name: result.folder / CORE_PICTURE for result in own}
            pictures = {
                name: data_uri("image/png", file.read_bytes()) for name, file in files.items() if file.is_file()
            }
            page = draft / patient_report(folder, patient).name
            write_page(page, "patient.html", patient=patient, biopsies=own, pictures=pictures)
        (draft / ".pathtool").touch()


def _is_ours(folder: Path) -> bool:
    return (folder / ".pathtool").is_file()

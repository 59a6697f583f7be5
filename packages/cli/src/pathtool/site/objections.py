"""Whether an order may go: by the export, by the ledger's account of its scans, and at the last by the file itself."""

from functools import partial

from ihcreq.orders import Identity, Intake, Objection, Scan
from pathtool.errors import PathtoolError
from pathtool.site.deadline import within
from pathtool.site.export import Export
from pathtool.site.export_file import ExportFile
from pathtool.site.folder import ScannerFolder

_ANSWER_S = 20
_UNREAD = Objection("a file that may be its scan under another name is yet to be read.", False)


def objection(export: Export, intake: Intake, identity: Identity) -> Objection | None:
    found = [each for each in (export.objection(identity), _of_scans(intake, identity)) if each]
    if firm := [each for each in found if not each.for_a_person]:
        return max(firm, key=lambda each: each.final)
    return Objection(" ".join(each.reason for each in found), False, for_a_person=True) if found else None


def _of_scans(intake: Intake, identity: Identity) -> Objection | None:
    if not (scans := intake.of_slide(identity.slide)):
        return None
    if not (evidence := [scan for scan in scans if scan.is_evidence]):
        renamed = next((scan for scan in scans if scan.state == "renamed"), None)
        return Objection(renamed.reason, True) if renamed else Objection("its slide is to be judged again.", False)
    scan = min(evidence, key=lambda scan: (scan.gone, scan.state == "held"))
    if scan.state == "held":
        return Objection(scan.reason, False)
    if scan.gone and intake.unread_of_size(scan.size):
        return _UNREAD
    if scan.gone:
        return Objection(
            f"its scan, {scan.path}, was removed or replaced. Check that it was this slide's.", False, True
        )
    if rival := intake.rival(scan):
        return Objection(f"its scan is also there as {rival.path}. Check which slide it shows.", False, True)
    return None


class LastLook:
    """The check just before an order is released or sent. A file may have been renamed since the watcher looked."""

    def __init__(self, export: ExportFile, intake: Intake, folders: list[ScannerFolder]) -> None:
        self._export, self._intake = export, intake
        self._folders = {folder.scanner.name: folder for folder in folders}

    def __call__(self, identity: Identity) -> Objection | None:
        try:
            found = objection(self._export.current(), self._intake, identity)
            if found and not found.for_a_person:
                return found
            scans = [scan for scan in self._intake.of_slide(identity.slide) if scan.is_evidence and not scan.gone]
            if any((copy := self._intake.unread_of_size(s.size)) and copy.seen_at <= s.seen_at for s in scans):
                return _UNREAD
            if scans and not any(map(self._is_there, scans)):
                return Objection(f"{scans[0].path} has changed or gone since the watcher last looked.", False)
        except PathtoolError as error:
            return Objection(str(error), False)
        return found

    def _is_there(self, scan: Scan) -> bool:
        folder = self._folders.get(scan.scanner)
        files = folder and within(_ANSWER_S, str(folder.scanner.folder), partial(folder.find, scan.path))
        return bool(files and files.signature == scan.signature)

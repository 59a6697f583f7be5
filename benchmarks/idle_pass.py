"""The processor time of a watcher's pass when nothing is new, over a scanner's folder of old files.

The files are real. To be quick, the ledger is filled directly, as if half of them had been judged in cases that have
closed and the others had never been in the export. The export lists 2,000 slides that are not scanned yet.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from ihcreq.orders import Facts, Identity, Intake
from pathtool.site.desk import open_book
from pathtool.site.folder import ScannerFolder
from pathtool.site.settings import read_site
from pathtool.site.status import site_counts
from pathtool.site.watcher import watch

SITE = """
model.folder = "none"
panel.code = "PIN4"
scanner = [{ name = "archive", folder = "scanner" }]
watch.settle_seconds = 0
export = { file = "export.csv", settle_seconds = 0, max_age_minutes = inf }
identity.name_pattern = '(?P<slide>.+)'
"""


def fill_ledger(site):
    with open_book(site) as book, book.ledger.transaction():
        intake, files = Intake(book.ledger), ScannerFolder(site.scanner[0]).look(False).slides
        intake.see({("archive", path): found for path, found in files.items()}, lambda _: False, site.mode)
        for scan in intake.scans():
            facts = Facts(barcodes={}, slide=(slide := Path(scan.path).stem))
            if scan.id % 2:
                who = Identity(slide, "P", f"C{slide}", "A1", "1", "H&E")
                intake.save(scan, "no_request", "", facts.but(decision="no_request", identity=who, sha256=slide))
            else:
                intake.save(scan, "held", f"slide {slide} is not in export.csv.", facts)
        book.ledger.run("DELETE FROM unsettled")


def export(folder, numbers):
    rows = (f"S{number},P{number // 6},C{number // 6},A{number % 6},1,H&E\n" for number in numbers)
    (folder / "export.csv").write_text("".join(["slide,patient,case,block,level,stain\n", *rows]))


def one_pass(folder):
    """As `--once` makes it, with nothing remembered but the ledger. No model is loaded, since none is needed."""
    started = time.process_time()
    if alarms := watch(folder / "site.toml", once=True, load=lambda _: None):
        raise SystemExit(alarms[0])
    return round(time.process_time() - started, 2)


def measure(folder, files):
    (folder / "site.toml").write_text(SITE)
    for number in range(files):
        (day := folder / "scanner" / f"day-{number // 500}").mkdir(parents=True, exist_ok=True)
        (day / f"S{number}.svs").touch()
    fill_ledger(read_site(folder / "site.toml"))
    export(folder, range(files, files + 2000))
    one_pass(folder)
    idle = [one_pass(folder) for _ in range(3)]
    export(folder, range(files + 6, files + 2006))
    return {
        "files": site_counts(folder / "site.toml").slide_counts,
        "idle_pass_s": idle,
        "pass_with_a_changed_export_s": one_pass(folder),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    with tempfile.TemporaryDirectory() as temporary:
        print(json.dumps(measure(Path(temporary), parser.parse_args().files), indent=2))

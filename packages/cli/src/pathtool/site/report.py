"""`pathtool ihc monitor`: `monitoring.json`, `report.html` and `manifest.csv`."""

import time
from pathlib import Path

from ihcreq.orders import Intake, ListedCase, Listings, Mode, iso_time
from pathtool.errors import PathtoolError, UsageError, explain
from pathtool.files import StrPath, check_replaceable
from pathtool.pages.render import write_page
from pathtool.records import Stored
from pathtool.site.desk import open_book
from pathtool.site.export import Export
from pathtool.site.export_file import feed_of, read_export
from pathtool.site.settings import Site, read_site
from pathtool.site.shadow import Comparison, Shadow
from pathtool.site.shown import file_of
from pathtool.site.weeks import Week, by_week
from pathtool.tables.read import read_table
from pathtool.tables.write import write_csv

FIGURES_FILE = "monitoring.json"
_MANIFEST = ("patient", "case", "block", "slide", "ihc_requested", "mpp", "scanner")


class Monitoring(Stored):
    format_version: int = 1
    made_at: str
    mode: Mode
    warnings: list[str]
    weeks: list[Week]
    shadow: Comparison
    manifest_slides: int


def monitor(site_toml: StrPath, out: StrPath, pathologists: StrPath | None = None) -> Monitoring:
    """`pathologists` is a table of their own orders. Default: the export. An earlier report in `out` is replaced."""
    site, out = read_site(site_toml), Path(out)
    if any(out.resolve().is_relative_to(scanner.folder.resolve()) for scanner in site.scanner):
        raise UsageError(f"{out}: is inside a scanner's folder. Give another --out.")
    check_replaceable(out, FIGURES_FILE, overwrite=True)
    with open_book(site) as book:
        scans, orders, listed = Intake(book.ledger).scans(), book.orders(), Listings(book.ledger).cases()
    warnings = []
    try:
        export = Export(read_export(site), site)
        listed = {key: case.model_copy(update={"listed": False}) for key, case in listed.items()} | export.listings()
        warnings += export.problems
    except PathtoolError as error:
        warnings.append(f"The cases are as the watcher last saw them. {explain(error)}")
    shadow = Shadow(scans, listed, _read_orders(Path(pathologists), site) if pathologists else listed)
    comparison, weeks = shadow.comparison(Path(pathologists or site.export.file).name), by_week(scans, orders)
    if comparison.open_blocks and not comparison.not_needed:
        warnings.append(
            "No case without IHC is closed yet, so there is no false-positive rate. A case is closed once the export "
            "says so under reported, or no longer lists it."
        )
    warnings += dict.fromkeys(warning for scan in scans for warning in scan.facts.warnings or ())
    warnings += [f"{w.week}, {w.scanner}: {flag}" for w in weeks if w.week == weeks[-1].week for flag in w.flags]
    mpp = {scanner.name: scanner.mpp for scanner in site.scanner}
    rows = [
        (block.patient, block.case, block.block, str(file), int(bool(block.ihc)), mpp[scan.scanner], scan.scanner)
        for block, scan in shadow.labelled()
        if (file := file_of(scan, site)) and file.exists()
    ]
    made_at = iso_time(time.time())
    figures = Monitoring(
        made_at=made_at, mode=site.mode, warnings=warnings, weeks=weeks, shadow=comparison, manifest_slides=len(rows)
    )
    figures.write(out / FIGURES_FILE)
    write_csv(out / "manifest.csv", _MANIFEST, rows)
    write_page(out / "report.html", "monitoring.html", figures=figures)
    return figures


def _read_orders(path: Path, site: Site) -> dict[str, ListedCase]:
    """Such a table looks back, so its cases are closed unless it has a column that says otherwise."""
    table = read_table(path, [("case", "block", "stain"), ("case", "block", "ihc_requested")], feed_of(site))
    table.check()
    if "stain" not in table.columns:
        # Without stains to go by, a blank is a block that nobody has read yet.
        table.rows = [row for row in table.rows if row.text("ihc_requested")]
    export = Export(table, site)
    if export.problems:
        raise PathtoolError("\n".join(export.problems))
    is_open = "reported" in table.columns
    return {key: case.model_copy(update={"listed": is_open}) for key, case in export.listings().items()}

"""`pathtool ihc monitor`: `monitoring.json` and `report.html`."""

import time
from pathlib import Path
from typing import Any

from ihcreq.orders.intake import Intake
from ihcreq.orders.records import iso_time
from pathtool.errors import PathtoolError, UsageError, explain
from pathtool.files import check_replaceable, write_json
from pathtool.pages.render import write_page
from pathtool.site.desk import open_book
from pathtool.site.export import asks_for_ihc, block_key
from pathtool.site.monitoring import BlockKey, against_pathologists, by_week
from pathtool.site.settings import Scope, read_site
from pathtool.tables.read import read_table
from pathtool.version import VERSION

FIGURES_FILE = "monitoring.json"
FORMAT_VERSION = 1


def monitor(site_toml: Path, out: Path, pathologists: Path | None = None) -> dict[str, Any]:
    """`pathologists` is a table of their own orders. Default: the export. An earlier report in `out` is replaced."""
    site, out = read_site(site_toml), Path(out)
    if any(out.resolve().is_relative_to(scanner.folder.resolve()) for scanner in site.scanner):
        raise UsageError(f"{out}: is inside a scanner's folder. Give another --out.")
    check_replaceable(out, FIGURES_FILE, overwrite=True)
    with open_book(site) as book:
        scans, orders = Intake(book.ledger).scans(), book.orders()
    table, warnings = pathologists or site.export.file, []
    try:
        ordered = _read_orders(table, site.scope)
    except (PathtoolError, OSError) as error:
        if pathologists:
            raise
        ordered, warnings = {}, [f"There is no comparison with the pathologists. {explain(error)}"]
    weeks = by_week(scans, orders)
    warnings += dict.fromkeys(warning for scan in scans for warning in scan.facts.get("warnings") or ())
    warnings += [
        f"{w['week']}, {w['scanner']}: {flag}" for w in weeks if w["week"] == weeks[-1]["week"] for flag in w["flags"]
    ]
    figures = {
        "format_version": FORMAT_VERSION,
        "pathtool_version": VERSION,
        "made_at": iso_time(time.time()),
        "mode": site.mode,
        "warnings": warnings,
        "weeks": weeks,
        "shadow": against_pathologists(scans, ordered) | {"table": table.name},
    }
    write_json(out / FIGURES_FILE, figures)
    write_page(out / "report.html", "monitoring.html", figures=figures)
    return figures


def _read_orders(path: Path, scope: Scope) -> dict[BlockKey, bool]:
    table = read_table(path, [("case", "block", "stain"), ("case", "block", "ihc_requested")])
    ordered: dict[BlockKey, bool] = {}
    for row in table.rows:
        # Without stains to go by, a blank is a block that nobody has read yet.
        if "stain" in table.columns or (row.text("ihc_requested") and row.yes_no("ihc_requested") is not None):
            ordered[block_key(row)] = ordered.get(block_key(row), False) or asks_for_ihc(row, scope)
    table.check()
    return ordered

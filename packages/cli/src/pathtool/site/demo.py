"""A small laboratory around the demo's model: a scanner's folder, an export and a `site.toml`."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from pathtool.files import whole_file
from pathtool.site.export import COLUMNS
from pathtool.tables.write import write_csv

_SITE = """\
# A laboratory in shadow mode: it records what it would order, and sends nothing.
#     pathtool ihc watch site.toml --once
#     pathtool ihc orders site.toml
# Shadow orders are never sent. To see one go out, set mode = "approve" and scan another slide:
#     cp lab/not-yet-scanned/* lab/scanner/
#     pathtool ihc watch site.toml --once
#     pathtool ihc orders site.toml
#     pathtool ihc release site.toml ORDER --by "Your Name"
# Its HL7 message is then in lab/outbox.

format_version = 1
mode = "shadow"  # or approve, or automatic
ledger = "lab/ledger.sqlite"
results = "lab/results"

[model]
folder = "model"
cache = "lab/cache"

[[scanner]]
name = "phantom"
folder = "lab/scanner"

[watch]
poll_seconds = 2
settle_seconds = 1  # A real scanner needs the default, 60.

[export]
file = "lab/export.csv"
max_age_minutes = inf  # Nothing refreshes this one. A real site needs the default, 60.
settle_seconds = 1

[identity]
name_pattern = '(?P<slide>DEMO-\\d+-[A-Z]\\d-\\d)(_.*)?'

[scope]
only = { specimen = ["prostate biopsy"] }

[panel]
code = "PIN4"
name = "CK5, p63 and AMACR"

[output]
kind = "drop"
folder = "lab/outbox"
provider = "DEMO"
"""


def write_demo_site(folder: Path, with_focus: Sequence[Path], without: Sequence[Path]) -> Path:
    """Four cases. The third slide with a focus is kept back, to be scanned later."""
    if (site := folder / "site.toml").exists():
        return site
    slides = [
        (1, "2", with_focus[0], "scanner"),
        (2, "1", without[-1], "scanner"),
        (3, "1", with_focus[1], "scanner"),
        (4, "1", with_focus[2], "not-yet-scanned"),
    ]
    rows = []
    for case, level, source, place in slides:
        name = f"DEMO-{case}-A1-{level}"
        with whole_file(folder / "lab" / place / f"{name}.tiff") as draft:
            shutil.copyfile(source, draft)
        rows.append((name, f"PHANTOM-{case}", f"DEMO-{case}", "A1", level, "H&E", "prostate biopsy"))
    # Case 3's pathologist got there first.
    rows.append(("DEMO-3-A1-2", "PHANTOM-3", "DEMO-3", "A1", "2", "PIN4", "prostate biopsy"))
    write_csv(folder / "lab/export.csv", (*COLUMNS, "specimen"), rows)
    (folder / "lab/outbox").mkdir(exist_ok=True)
    with whole_file(site) as draft:
        draft.write_text(_SITE, "utf-8")
    return site

"""The processor time of a watcher's pass when nothing is new, over a scanner's folder of old files.

The files and the ledger are real, and the model is a stand-in. Half of the files were judged and their cases have
closed; the others were never in the export. The export lists 2,000 slides that are not scanned yet.
"""

import argparse
import json
import logging
import tempfile
import time
from pathlib import Path

from ihcreq.orders import Judgement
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


class StandIn:
    sha256 = "0"

    def __init__(self, _):
        pass

    def why_not_automatic(self):
        return None

    def properties(self, path):
        return {}

    def judge(self, path, folder, mpp, who):
        score = int(path.read_text()) % 10 / 10
        return Judgement(decision="request" if score > 0.85 else "no_request", score=score, threshold=0.85)


def export(folder, numbers):
    rows = (f"S{number},P{number // 6},C{number // 6},A{number % 6},1,H&E\n" for number in numbers)
    (folder / "export.csv").write_text("".join(["slide,patient,case,block,level,stain\n", *rows]))


def one_pass(folder):
    """As `--once` makes it, with nothing remembered but the ledger."""
    started = time.process_time()
    if alarms := watch(folder / "site.toml", once=True, load=StandIn):
        raise SystemExit(alarms[0])
    return round(time.process_time() - started, 2)


def measure(folder, files):
    (folder / "site.toml").write_text(SITE)
    for number in range(files):
        (day := folder / "scanner" / f"day-{number // 500}").mkdir(parents=True, exist_ok=True)
        (day / f"S{number}.svs").write_text(str(number))
    export(folder, range(files // 2))
    first = one_pass(folder)
    export(folder, range(files, files + 2000))
    one_pass(folder)
    idle = [one_pass(folder) for _ in range(5)]
    export(folder, range(files + 6, files + 2006))
    return {
        "files": site_counts(folder / "site.toml").slide_counts,
        "first_pass_s": first,
        "idle_pass_s": idle,
        "pass_with_a_changed_export_s": one_pass(folder),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        print(json.dumps(measure(Path(temporary), parser.parse_args().files), indent=2))

"""Results as version 1 stored them, brought up to date as they are read."""

from contextlib import suppress
from pathlib import Path

from pathtool.errors import PathtoolError
from pathtool.records import Json
from pathtool.results.kinds import SlideResult, VolumeResult
from pathtool.results.result import Origin, Result
from pathtool.results.summaries import DECISIONS_FILE, SUMMARY_FILE
from pathtool.tables.read import read_table

_SUMMARIES = (
    (SUMMARY_FILE, VolumeResult, ("volume", "status", "message"), "failed"),
    (DECISIONS_FILE, SlideResult, ("slide", "decision", "reason"), "not_assessed"),
)


def migrate(stored: Json) -> Json:
    if inherited := stored["settings"].pop("from_training", None):
        stored["warnings"].append(f"Its {' and '.join(inherited)} came from training, not from the file. Check that.")
    if stored.get("reason_code") == "unreadable":
        stored["failure"] = stored["reason"]
    return stored | {"format_version": 2}


def listed_failures(folder: Path) -> dict[str, Result]:
    """Version 1 kept the last run's failures only in its summary, which had no patient column."""
    found: dict[str, Result] = {}
    for file, kind, (name, state, why), failed in _SUMMARIES:
        with suppress(FileNotFoundError, PathtoolError), (folder / file).open(encoding="utf-8") as text:
            if "patient" not in text.readline():
                for row in read_table(folder / file, [(name, state, why)]).rows:
                    if row.text(state) == failed and row.text(name) == Path(row.text(name)).name:
                        found[row.text(name)] = kind.failed(Origin(), row.text(why)).at(folder / row.text(name))
    return found

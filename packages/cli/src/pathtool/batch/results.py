"""Result folders: which are finished, and which may be replaced."""

import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pathio import location
from pathtool.errors import PathtoolError
from pathtool.files import check_replaceable

RESULT_FILE = "result.json"
FORMAT_VERSION = 1
VERSION = version("pathtool")


def provenance(job: str, path: Path, fingerprint: str, model_sha256: str, settings: dict[str, Any]) -> dict[str, Any]:
    """What every result starts with: all that produced it."""
    return {
        "format_version": FORMAT_VERSION,
        "job": job,
        "pathtool_version": VERSION,
        "input": {"path": location(path), "fingerprint": fingerprint},
        "model_sha256": model_sha256,
        "settings": settings,
    }


def read_result(folder: Path) -> dict[str, Any]:
    path = folder / RESULT_FILE
    try:
        result: dict[str, Any] = json.loads(path.read_bytes())
        newer = result["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise PathtoolError(f"{path}: is damaged. Run its input again with --overwrite.") from error
    if newer:
        raise PathtoolError(f"{path}: was written by a newer version. Upgrade pathtool.")
    return result


def finished_result(folder: Path, origin: dict[str, Any], overwrite: bool) -> dict[str, Any] | None:
    """The result already in `folder`, if just this `origin` produced it. Any other is kept from harm."""
    if not overwrite and (folder / RESULT_FILE).is_file():
        result = read_result(folder)
        if changed := [key for key, value in origin.items() if result.get(key) != value]:
            raise PathtoolError(
                f"{folder}: holds a result with another {' and '.join(changed)}. "
                "Give another --out, or --overwrite to replace it."
            )
        return result
    check_replaceable(folder, RESULT_FILE, overwrite)
    return None


def results_in(out: Path, job: str) -> dict[str, dict[str, Any]]:
    """The job's readable results under `out`, by name, from this run and earlier ones."""
    results = {}
    for path in sorted(out.glob(f"[!.]*/{RESULT_FILE}")):
        with suppress(PathtoolError):
            results[path.parent.name] = read_result(path.parent)
    return {name: result for name, result in results.items() if result.get("job") == job}

"""What a model said about a case, read from its result folder."""

import hashlib
import json
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from pathtool.batch.patch_maps import PATCHES_FILE
from pathtool.errors import PathtoolError
from pathtool.review.cases import Case
from pathtool.tables.read import read_table

PROFILE_COLUMNS = ("slice", "depth_um", "risk", "spread", "patches")
Profile = dict[str, list[Any]]


def read_profile(case: Case) -> Profile:
    """By column. Risk and spread are None where a slice was not scored."""
    table = read_table(case.folder / "profile.csv", [PROFILE_COLUMNS])
    profile: Profile = {name: [row.number_in(name) for row in table.rows] for name in PROFILE_COLUMNS[1:]}
    profile["slice"] = [row.whole_number("slice") for row in table.rows]
    table.check()
    return profile


def read_patches(case: Case, index: int | None = None) -> dict[str, NDArray[Any]]:
    """The patches of one slice, or the tiles of a slide. Empty if the result has none."""
    path = case.folder / PATCHES_FILE
    if not path.is_file():
        return {}
    try:
        with path.open("rb") as file, np.load(file) as stored:
            mine = stored["slice"] == index if "slice" in stored else slice(None)
            return {name: values[mine] if (values := stored[name]).ndim else values for name in stored.files}
    except (BadZipFile, ValueError, EOFError) as error:
        raise PathtoolError(f"{path}: is damaged. Run its input again with --overwrite.") from error


def read_foci(case: Case) -> list[dict[str, Any]]:
    """Each focus's figures and outline. Its id is its outline's, which another model's focus may share."""
    if not case.result.get("foci"):
        return []
    path = case.folder / "foci.geojson"
    try:
        outlines = [feature["geometry"] for feature in json.loads(path.read_bytes())["features"]]
        return [
            figures | {"id": hashlib.sha256(json.dumps(outline).encode()).hexdigest()[:16], "outline": outline}
            for figures, outline in zip(case.result["foci"], outlines, strict=True)
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise PathtoolError(f"{path}: is damaged. Run its input again with --overwrite.") from error

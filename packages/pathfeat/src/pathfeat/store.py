"""Features on disk, as Zarr. The store is also the cache, and what a stopped run resumes from."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec, Crc32cCodec

from pathfeat.errors import PathfeatError
from pathfeat.writing import whole

FORMAT_VERSION = 1


class FeatureStore:
    """Arrays of shape (groups, cells, ...) over one input's grid of patches, NaN where there is no patch.

    A group is a slice of a volume or a row of a slide. It is one chunk, which is written whole and carries
    a checksum, so a chunk's presence is the record that its work is done.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        try:
            attributes: dict[str, Any] = zarr.open_group(self.path, mode="r").attrs.asdict()["pathfeat"]  # type: ignore[assignment]
        except (OSError, ValueError, KeyError) as error:
            raise PathfeatError(f"{path}: is not a whole feature store. Delete it and encode again.") from error
        if attributes["format_version"] > FORMAT_VERSION:
            raise PathfeatError(f"{path}: was written by a newer version. Upgrade pathfeat.")
        self.groups, self.cells = attributes["shape"]
        self.description: dict[str, Any] = attributes["description"]
        self._arrays: dict[str, Any] = {}

    @classmethod
    def find_or_create(
        cls,
        folder: str | Path,
        name: str,
        shape: tuple[int, int],
        description: Mapping[str, Any],
        formerly: Mapping[str, Any] | None = None,
    ) -> "FeatureStore":
        """The store for `description`, which must hold the input's identity and all that decides its patches.

        `name` only labels a new store. One that an earlier release made for `formerly` is taken over.
        """
        attributes = _attributes(shape, description)
        path = Path(folder) / f"{name[:100]}.{_key(attributes)}.zarr"
        if found := _find(path, attributes):
            return cls(found)
        if formerly is not None and (old := _find(path, _attributes(shape, formerly))):
            with suppress(OSError):  # Another run has moved it, or the folder is read-only.
                old.rename(path)
                zarr.open_group(path, mode="r+").attrs["pathfeat"] = attributes
            return cls(path if path.exists() else old)
        with whole(path, folder=True) as draft:
            zarr.create_group(draft, attributes={"pathfeat": attributes})
        return cls(path)

    def has(self, name: str, group: int) -> bool:
        return (self.path / name / "c" / str(group)).is_dir() and self._chunk(name, group).is_file()

    def write(self, name: str, group: int, cells: NDArray[np.intp], values: NDArray[np.float32]) -> None:
        """Store one value, or array of values, for each of a group's occupied cells."""
        if not (self.path / name).exists():
            self._create(name, values.shape[1:])
        dense = np.full((self.cells, *values.shape[1:]), np.nan, np.float32)
        dense[cells] = values
        self._array(name)[group] = dense

    def read(self, name: str, group: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        """The occupied cells of a group, in rising order, and their values."""
        if not self.has(name, group):
            raise PathfeatError(f"{self.path}: has no {name} for group {group}. Encode it again.")
        try:
            dense = self._array(name)[group]
        except (ValueError, RuntimeError) as error:
            self._chunk(name, group).unlink(missing_ok=True)
            raise PathfeatError(
                f"{self.path}: a damaged part was found and removed. Run the same command to encode it again."
            ) from error
        cells = np.flatnonzero(~np.isnan(dense.reshape(self.cells, -1)[:, 0]))
        return cells, dense[cells]

    def _chunk(self, name: str, group: int) -> Path:
        array = self._array(name)
        return self.path / name / str(array.metadata.encode_chunk_key((group, *[0] * (array.ndim - 1))))

    def _array(self, name: str) -> Any:
        if name not in self._arrays:
            # A group without tissue is all NaN, and must still leave its chunk.
            array = zarr.open_array(self.path / name, mode="r+")
            self._arrays[name] = array.with_config({"write_empty_chunks": True})
        return self._arrays[name]

    def _create(self, name: str, value_shape: tuple[int, ...]) -> None:
        with whole(self.path / name, folder=True) as draft:
            zarr.create_array(
                draft,
                shape=(self.groups, self.cells, *value_shape),
                chunks=(1, self.cells, *value_shape),
                dtype="float32",
                fill_value=np.nan,
                compressors=[BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()],
            )


def _attributes(shape: tuple[int, int], description: Mapping[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "shape": list(shape), "description": dict(description)}


def _key(attributes: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(attributes, sort_keys=True).encode()).hexdigest()[:16]


def _find(usual: Path, attributes: Mapping[str, Any]) -> Path | None:
    """A store with these attributes beside `usual`, under any name. The folder is listed only if need be."""
    return usual if usual.exists() else min(usual.parent.glob(f"*.{_key(attributes)}.zarr"), default=None)

"""Where a Zarr's files lie: in a folder, in a zip or in object storage. Names are relative to its root."""

import json
import math
import posixpath
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress, product
from pathlib import Path
from typing import Any, Protocol

from pathio.documents import check_size, json_or_none
from pathio.errors import PathioError
from pathio.holes import files_under
from pathio.locations import file_system, url_of
from pathio.parallel import thread_pool
from pathio.volume.native import NativeZarr


class ZarrStore(Protocol):
    def json(self, name: str) -> Any:
        """None if there is no such file."""

    def array(self, name: str) -> Any:
        """As zarr opens it."""

    def reader(self, name: str, array: Any) -> Any:
        """The fastest way to slice that array."""
        return array

    def chunk_names(self, name: str, array: Any) -> Iterable[str]:
        """The files under an array."""

    def some_chunk_names(self, name: str, array: Any) -> Iterable[str]:
        """A few of them, at little cost."""
        return self.chunk_names(name, array)

    def close(self) -> None:
        return


def open_store(path: Path) -> ZarrStore:
    return _Remote(path, url) if (url := url_of(path)) else _Zip(path) if path.is_file() else _Folder(path)


class _Folder(ZarrStore):
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()

    def json(self, name: str) -> Any:
        return json_or_none(self._path / name)

    def array(self, name: str) -> Any:
        import zarr

        return zarr.open_array(self._path / name, mode="r")

    def reader(self, name: str, array: Any) -> Any:
        return NativeZarr(self._path / name, array)

    def chunk_names(self, name: str, array: Any) -> Iterable[str]:
        return files_under(self._path / name)


class _Zip(ZarrStore):
    """An `.ozx` has the image at its root. A folder that was zipped by hand has it one level down."""

    def __init__(self, path: Path) -> None:
        from zarr.storage import ZipStore

        self._path, self._zip, self._store = path, zipfile.ZipFile(path), ZipStore(path, mode="r")
        groups = (name for name in self._zip.namelist() if posixpath.basename(name) in ("zarr.json", ".zgroup"))
        self._root = posixpath.dirname(min(groups, key=len, default=""))

    def json(self, name: str) -> Any:
        try:
            member = self._zip.getinfo(self._inside(name))
        except KeyError:
            return None
        check_size(self._path, member.file_size)
        return json.loads(self._zip.read(member))

    def array(self, name: str) -> Any:
        import zarr

        return zarr.open_array(self._store, path=self._inside(name), mode="r")

    def chunk_names(self, name: str, array: Any) -> Iterable[str]:
        folder = f"{self._inside(name)}/"
        files = (member.filename for member in self._zip.infolist() if not member.is_dir())
        return (file.removeprefix(folder) for file in files if file.startswith(folder))

    def close(self) -> None:
        self._zip.close()
        with suppress(AttributeError):  # zarr opens the file at its first read, and has nothing to close until then.
            self._store.close()

    def _inside(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self._root, name))


class _Remote(ZarrStore):
    _MOST_ASKED = 500_000
    """A web server cannot be listed, so it is asked for each chunk."""

    def __init__(self, path: Path, url: str) -> None:
        self._path, self._is_web = path, url.startswith("http")
        self._system, self._root = file_system(url)

    def json(self, name: str) -> Any:
        return json_or_none(self._path / name)

    def array(self, name: str) -> Any:
        import zarr
        from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper  # type: ignore[import-untyped]
        from zarr.storage import FsspecStore

        # The ordinary file system closes its connections at exit. The one that zarr would make never does.
        system = AsyncFileSystemWrapper(self._system, asynchronous=True)
        return zarr.open_array(FsspecStore(system, read_only=True, path=f"{self._root}/{name}"), mode="r")

    def chunk_names(self, name: str, array: Any) -> Iterable[str]:
        folder = f"{self._root}/{name}/"
        if not self._is_web:
            return [file.removeprefix(folder) for file in self._system.find(folder)]
        if math.prod(counts := _counts(array)) > self._MOST_ASKED:
            raise PathioError(
                f"{self._path.name}: has over {self._MOST_ASKED:,} chunks, too many to check that a web server has "
                "them all. Download it, or read it from a bucket."
            )
        return self._present(folder, [array.metadata.encode_chunk_key(index) for index in product(*map(range, counts))])

    def some_chunk_names(self, name: str, array: Any) -> Iterable[str]:
        """The first and the middle chunk, if they are there under the other separator."""
        indices = ((0,) * array.ndim, tuple(count // 2 for count in _counts(array)))
        names = [array.metadata.encode_chunk_key(index).translate(str.maketrans("./", "/.")) for index in indices]
        return self._present(f"{self._root}/{name}/", names)

    def _present(self, folder: str, names: list[str]) -> list[str]:
        def is_there(name: str) -> bool:
            try:
                return bool(self._system.info(folder + name))
            except FileNotFoundError:
                return False

        with thread_pool(16) as pool:
            return list(compress(names, pool.map(is_there, names)))


def _counts(array: Any) -> list[int]:
    return [-(-size // side) for size, side in zip(array.shape, array.shards or array.chunks, strict=True)]

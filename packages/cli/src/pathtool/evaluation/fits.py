"""Each training set is fitted once, and its predictions are kept so that a stopped evaluation resumes."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from mil3d.nested import Mask, Split
from pathtool.files import whole_file
from pathtool.progress import Advance

Found = TypeVar("Found")


class Fits(Generic[Found]):
    def __init__(
        self, kind: type[Found], fit: Callable[[Sequence[Mask]], Iterator[Found]], folder: Path | None = None
    ) -> None:
        """`fit` gives each training set's predictions for all other samples. `folder` must be of that `fit` alone."""
        self._schema, self._fit, self._folder = TypeAdapter(kind), fit, folder
        self._found: dict[str, Found] = {}

    def __getitem__(self, training: Mask) -> Found:
        return self._found[_key(training)]

    def missing(self, parts: Iterable[Split]) -> list[Mask]:
        distinct = {_key(part.training): part.training for part in parts}
        for key in distinct.keys() - self._found.keys():
            if self._folder and (file := self._folder / f"{key}.json").is_file():
                self._found[key] = self._schema.validate_json(file.read_bytes())
        return [training for key, training in distinct.items() if key not in self._found]

    def fit(self, parts: Iterable[Split], advance: Advance = lambda fits: None) -> None:
        missing = self.missing(parts)
        for training, found in zip(missing, self._fit(missing), strict=True):
            self._found[_key(training)] = found
            if self._folder:
                with whole_file(self._folder / f"{_key(training)}.json") as draft:
                    draft.write_bytes(self._schema.dump_json(found))
            advance(1)


def _key(training: Mask) -> str:
    return hashlib.sha256(training.tobytes()).hexdigest()[:16]

"""Which store in the cache holds an input's features."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from pathfeat import FeatureStore
from pathio import InputId, PathioError
from pathtool.encoding.recipe import PREPROCESSING_VERSION
from pathtool.files import StrPath

READER_VERSION = 2
"""Raise it when a reader or a mask finds other tissue in the same file. Models stay valid, and caches do not."""


def open_store(
    cache: StrPath,
    name: str,
    identity: InputId,
    shape: tuple[int, int],
    how: Mapping[str, object],
    formerly: Mapping[str, object] | None = None,
) -> FeatureStore:
    """`how` is all else that decides the patches; each array's own name covers its encoder.

    `formerly` is how version 1 described the same patches, with the input's path. Such a store is taken over.
    """
    described = {"preprocessing_version": PREPROCESSING_VERSION}
    now = {**described, **how, "reader_version": READER_VERSION, "content": identity.content}
    before = formerly and {**described, **formerly, "fingerprint": identity.stamp}
    return FeatureStore.find_or_create(Path(cache), name, shape, now, formerly=before)


def check_read_whole(identity: InputId, store: FeatureStore) -> None:
    """Features of an input that changed meanwhile must not pass for those of a copy that did not."""
    try:
        identity.check_unchanged()
    except (PathioError, OSError):
        shutil.rmtree(store.path, ignore_errors=True)
        raise

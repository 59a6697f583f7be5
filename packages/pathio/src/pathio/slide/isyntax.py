"""Philips iSyntax, through the optional pyisyntax."""

import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from pathio.errors import PathioError
from pathio.slide.colour import srgb_converter
from pathio.slide.levels import level_reader
from pathio.slide.record import Slide, believable

_LOCK = threading.Lock()
"""libisyntax keeps state for the whole process, and does not promise that threads can share it."""


def open_isyntax(path: Path) -> Slide:
    try:
        from isyntax import ISyntax
    except ImportError as error:
        raise PathioError(
            f"{path}: reading iSyntax needs the isyntax extra. From a checkout of pathtool, run: "
            'pip install ".[isyntax]"'
        ) from error
    with path.open("rb") as file:
        # The decoder takes the whole process down on some files that it does not understand.
        if b"DPUfsImport" not in file.read(4096):
            raise PathioError(f"{path}: is not an iSyntax file, or its start is damaged. Copy or export it again.")
    with _LOCK, ExitStack() as on_failure:
        image = on_failure.enter_context(ISyntax.open(path))
        shapes = [(height, width) for width, height in image.level_dimensions]
        downsamples = tuple(map(float, image.level_downsamples))
        profile, properties = image.read_icc_profile(), {}
        with suppress(UnicodeDecodeError):
            properties = {"isyntax.barcode": barcode} if (barcode := image.barcode) else {}

        def crop(level: int, rows: slice, columns: slice) -> NDArray[Any]:
            # Coordinates are the level's own, where OpenSlide's are those of level 0.
            width, height = columns.stop - columns.start, rows.stop - rows.start
            with _LOCK:
                return image.read_region(columns.start, rows.start, width, height, level)

        def close() -> None:
            with _LOCK:
                image.close()

        slide = Slide(
            path=path,
            format="iSyntax",
            shape=shapes[0],
            # A file without a resolution is reported as exactly 1.
            mpp=None if 1.0 in (image.mpp_y, image.mpp_x) else believable(image.mpp_y, image.mpp_x),
            downsamples=downsamples,
            sources=(path,),
            reader=level_reader(shapes, downsamples, crop),
            properties=properties,
            to_srgb=srgb_converter(bytes(profile) if profile else None),
            close=close,
        )
        on_failure.pop_all()
        return slide

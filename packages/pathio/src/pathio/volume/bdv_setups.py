"""What BigDataViewer's XML says of its setups: their names, their voxel size, and where each lies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from pathio.documents import read_xml
from pathio.errors import PathioError
from pathio.kinds import is_bdv_xml
from pathio.volume.record import Volume, channel_names
from pathio.volume.registration import channel_shifts, scaled_size, shifted
from pathio.volume.units import voxel_in_um


class Setups:
    """The setups with these numbers. Without `xml`, the one beside `pixels` is used, if any."""

    def __init__(self, pixels: Path, xml: Path | None, numbers: Sequence[int]) -> None:
        self.path, self._numbers = xml or pixels, numbers
        if xml is None and (beside := pixels.with_suffix(".xml")).is_file() and is_bdv_xml(beside):
            xml = beside
        self._sources = (pixels, xml) if xml else (pixels,)
        self._root = read_xml(xml) if xml else Element("SpimData")
        described = {int(setup.findtext("id", "0")): setup for setup in self._root.iter("ViewSetup")}
        if missing := sorted(described.keys() - set(numbers)):
            raise PathioError(f"{self.path}: has no pixels for its setup {missing[0]}. Copy or export it again.")
        self._setups = [described.get(number, Element("ViewSetup")) for number in numbers]

    def check_fused(self, shapes: Sequence[tuple[int, ...]]) -> None:
        def distinct(attribute: str) -> int:
            return len({setup.findtext(f"attributes/{attribute}") or "" for setup in self._setups} - {""})

        tiled = any(distinct(attribute) > 1 for attribute in ("tile", "angle"))
        if tiled or 0 < distinct("channel") < len(shapes) or len(set(shapes)) > 1:
            raise PathioError(
                f"{self.path}: its {len(shapes)} setups are tiles or views, not channels of one image. "
                "Fuse it first, for example in BigStitcher."
            )

    def describe(self, pixels: Volume, timepoint: int) -> Volume:
        """The stored voxels of the time point with that number, with their names and size, and in their places."""
        transforms = [self._transform(number, timepoint) for number in self._numbers]
        volume = replace(
            shifted(pixels, channel_shifts(self.path, transforms, pixels.shape)),
            path=self.path,
            channels=channel_names(self.path, [setup.findtext("name") for setup in self._setups], len(self._setups)),
            voxel_um=None,
            sources=tuple(sorted({*self._sources, *pixels.sources})),
        )
        stated = np.array(self._setups[0].findtext("voxelSize/size", "").split(), float)[::-1]
        units, slices = [self._setups[0].findtext("voxelSize/unit")] * 3, pixels.shape[0]
        if len(stated) != 3 or voxel_in_um(stated.tolist(), units, slices) is None:
            return volume
        if (size := scaled_size(stated, transforms[0])) is None:
            return replace(volume, why_no_voxel="its voxel size and the scale of its registration disagree")
        return replace(volume, voxel_um=voxel_in_um(size.tolist(), units, slices))

    def _transform(self, setup: int, timepoint: int) -> NDArray[np.float64]:
        """From voxels to the world, along z, y and x. The XML has x first, and lists first what is applied last."""
        steps = self._root.iterfind(f".//ViewRegistration[@timepoint='{timepoint}'][@setup='{setup}']//affine")
        rows = (np.array((step.text or "").split(), float).reshape(3, 4) for step in steps)
        whole = reduce(np.matmul, (np.vstack([three, (0, 0, 0, 1)]) for three in rows), np.eye(4))
        return whole[np.ix_((2, 1, 0, 3), (2, 1, 0, 3))]

"""BigDataViewer's XML file, which describes pixels kept in HDF5 or N5."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from pathio.documents import read_xml
from pathio.errors import PathioError
from pathio.kinds import is_bdv_xml
from pathio.volume.record import Volume, Voxel, channel_names
from pathio.volume.units import voxel_in_um


def open_bdv_xml(path: Path) -> Volume:
    xml = read_xml(path)
    for loader in ("hdf5", "n5"):
        if name := xml.findtext(f".//ImageLoader/{loader}", "").strip():
            break
    else:
        raise PathioError(f"{path}: describes no BigDataViewer HDF5 or N5 file. Save the volume as XML/HDF5.")
    pixels = path.parent / xml.findtext("BasePath", ".").strip() / name
    if not pixels.exists():
        raise PathioError(f"{path}: its pixel file {name} is missing. Put the two in one folder.")
    if loader == "n5":
        from pathio.volume.n5 import open_n5

        return open_n5(pixels, path)
    from pathio.volume.bdv import open_bdv

    return open_bdv(pixels, path)


class Setups:
    """What the XML says of the setups with these numbers. Without `xml`, the one beside `pixels` is used, if any."""

    def __init__(self, pixels: Path, xml: Path | None, numbers: Sequence[int]) -> None:
        self.path = xml or pixels
        if xml is None and (beside := pixels.with_suffix(".xml")).is_file() and is_bdv_xml(beside):
            xml = beside
        self.sources = (pixels, xml) if xml else (pixels,)
        described = {int(s.findtext("id", "0")): s for s in read_xml(xml).iter("ViewSetup")} if xml else {}
        if missing := sorted(described.keys() - set(numbers)):
            raise PathioError(f"{self.path}: has no pixels for its setup {missing[0]}. Copy or export it again.")
        self._setups = [described.get(number, Element("ViewSetup")) for number in numbers]
        self.names = channel_names(self.path, [setup.findtext("name") for setup in self._setups], len(numbers))

    def check_fused(self, shapes: Sequence[tuple[int, ...]]) -> None:
        def distinct(attribute: str) -> int:
            return len({setup.findtext(f"attributes/{attribute}") or "" for setup in self._setups} - {""})

        tiled = any(distinct(attribute) > 1 for attribute in ("tile", "angle"))
        if tiled or 0 < distinct("channel") < len(shapes) or len(set(shapes)) > 1:
            raise PathioError(
                f"{self.path}: its {len(shapes)} setups are tiles or views, not channels of one image. "
                "Fuse it first, for example in BigStitcher."
            )

    def voxel_um(self, slices: int) -> Voxel | None:
        xyz = [float(size) for size in self._setups[0].findtext("voxelSize/size", "").split()]
        unit = self._setups[0].findtext("voxelSize/unit")
        return voxel_in_um(xyz[::-1], [unit] * 3, slices) if len(xyz) == 3 else None

"""The OME-XML of an OME-TIFF, which may lie in a companion file and name other files."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

import tifffile

from pathio.documents import parse_xml, read_xml
from pathio.errors import PathioError
from pathio.kinds import COMPANION
from pathio.volume.record import Voxel, check_channels, check_shape
from pathio.volume.units import voxel_in_um

MAX_PLANES = 2_000_000


@dataclass(frozen=True)
class OmeXml:
    holder: Path
    """The file that it came from."""
    root: Element

    @property
    def parts(self) -> list[Path]:
        """The TIFF files of an image that spans several. A lone file may have been renamed, so it has none."""
        names = dict.fromkeys(name for uuid in self.root.iterfind(".//{*}UUID") if (name := uuid.get("FileName")))
        several = len(names) > 1 or self.holder.suffix.lower() == COMPANION
        return [self.holder.parent / name for name in names] if several else []

    def check_size(self) -> None:
        """Before tifffile makes a list of every plane that is claimed."""
        for pixels in self.root.iterfind(".//{*}Pixels"):
            t, c, z, y, x = (int(pixels.get(f"Size{axis}", 1)) for axis in "TCZYX")
            check_channels(self.holder, c)
            if z > 1:
                check_shape(self.holder, (z, y, x))
            if t * c * z > MAX_PLANES:
                raise PathioError(
                    f"{self.holder}: claims {t * c * z:,} planes; at most {MAX_PLANES:,} are read. Crop it."
                )

    def describe(self, slices: int) -> tuple[list[str | None], Voxel | None]:
        """Channel names and voxel size."""
        pixels = next(self.root.iterfind(".//{*}Pixels"))
        sizes = [float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "ZYX"]
        units = [pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "ZYX"]
        return [channel.get("Name") for channel in pixels.findall("{*}Channel")], voxel_in_um(sizes, units, slices)


def find_ome_xml(path: Path) -> OmeXml | None:
    """Of a companion file or of any TIFF."""
    root = _stored_in(path)
    if root is None or (pointer := root.find("{*}BinaryOnly")) is None:
        return None if root is None else OmeXml(path, root)
    holder = path.parent / pointer.get("MetadataFile", "")
    if not holder.is_file() or (root := _stored_in(holder)) is None:
        raise PathioError(
            f"{path}: is one part of an OME-TIFF whose {holder.name} is missing. Put it beside this file."
        )
    return OmeXml(holder, root)


def _stored_in(path: Path) -> Element | None:
    if path.suffix.lower() in (COMPANION, ".xml"):
        return read_xml(path)
    with tifffile.TiffFile(path) as tiff:
        return parse_xml(path, tiff.ome_metadata) if tiff.ome_metadata else None

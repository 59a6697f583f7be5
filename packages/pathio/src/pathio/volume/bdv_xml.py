"""BigDataViewer's XML file, which describes pixels kept in HDF5 or N5."""

from pathlib import Path

from pathio.documents import read_xml
from pathio.errors import PathioError
from pathio.volume.record import Volume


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

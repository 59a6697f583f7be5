"""`pathtool info`."""

from pathlib import Path

from pathio import is_slide, open_slide, open_volume
from pathtool.files import StrPath


def describe(path: StrPath) -> dict[str, object]:
    path = Path(path)
    if is_slide(path):
        with open_slide(path) as slide:
            return {
                "kind": "slide",
                "format": slide.format,
                "shape": list(slide.shape),
                "dtype": "uint8",
                "channels": ["red", "green", "blue"],
                "levels": len(slide.downsamples),
                "mpp": slide.mpp[1] if slide.mpp else None,
            }
    with open_volume(path) as volume:
        return {
            "kind": "volume",
            "format": volume.format,
            "shape": list(volume.shape),
            "dtype": volume.dtype.name,
            "channels": list(volume.channels),
            "levels": volume.levels,
            "time_points": volume.time_points,
            "voxel_um": list(volume.voxel_um) if volume.voxel_um else None,
        }

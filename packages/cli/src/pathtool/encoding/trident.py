"""A slide's features in the HDF5 layout of TRIDENT and CLAM."""

from pathlib import Path

import h5py
import numpy as np

from pathio import PATCH_PX
from pathtool.encoding.slides import EncodedSlide
from pathtool.files import whole_file


def write_trident(path: Path, encoded: EncodedSlide, encoder: str, origin: str, recipe: str) -> None:
    """`coords` are each tile's top left corner as x, y, in the file's own full-resolution pixels."""
    slide, tile_um = encoded.slide, encoded.side_um
    corners = np.round((encoded.centres_um - tile_um / 2) / slide.pixel_um).astype(np.int64) + slide.origin_px
    mpp = float(slide.pixel_um[1])
    with whole_file(path) as draft, h5py.File(draft, "w") as file:
        file.attrs.update(
            pathtool_origin=origin, pathtool_recipe=recipe, pathtool_blurred_share=encoded.account.blurred_share
        )
        file.create_dataset("features", data=encoded.tiles.features).attrs.update(encoder=encoder, name=path.stem)
        file.create_dataset("coords", data=corners[:, ::-1]).attrs.update(
            patch_size=PATCH_PX,
            patch_size_level0=round(tile_um / mpp),
            # Not rounded to a nominal 20 or 40: readers divide the two to find a tile's size.
            level0_magnification=10 / mpp,
            target_magnification=10 * PATCH_PX / tile_um,
            overlap=0,
            name=path.stem,
            level0_width=slide.origin_px[1] + slide.shape[1],
            level0_height=slide.origin_px[0] + slide.shape[0],
        )


def stored_origin(path: Path) -> str | None:
    """What made the file, if pathtool did."""
    with h5py.File(path) as file:
        origin: str | None = file.attrs.get("pathtool_origin")
        return origin

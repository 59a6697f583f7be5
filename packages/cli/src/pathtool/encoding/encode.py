"""`pathtool encode`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pathfeat import Encoder
from pathio import (
    Biopsy,
    ReadOptions,
    is_slide,
    open_slide,
    open_volume,
    slide_name,
    volume_name,
)
from pathtool.batch.naming import name_inputs
from pathtool.batch.running import Outcomes, run_each
from pathtool.encoding.listing import is_table, list_slides, list_volumes
from pathtool.encoding.recipe import Compute, Recipe, SlideRecipe
from pathtool.encoding.slides import SlideEncoder
from pathtool.encoding.trident import stored_origin, write_trident
from pathtool.encoding.volumes import BiopsyFeatures
from pathtool.errors import PathtoolError
from pathtool.tables.read import read_table


@dataclass(frozen=True)
class Encoding:
    """Stores go to `compute.cache`. Both recipes must name the same encoder."""

    compute: Compute
    volumes: Recipe = field(default_factory=Recipe)
    slides: SlideRecipe = field(default_factory=SlideRecipe)
    reading: ReadOptions = field(default_factory=ReadOptions)
    mpp: float | None = None
    format: Literal["zarr", "h5"] = "zarr"
    overwrite: bool = False

    def run(self, inputs: Iterable[Path]) -> Outcomes[Path]:
        """Encode volumes, slides, and folders or tables of them. Each result is a store, or an HDF5 file."""
        paths = list(map(Path, inputs))
        columns = {path: read_table(path, [("slide",), ("volume",)]).columns for path in filter(is_table, paths)}
        slides = list_slides((path for path in paths if "slide" in columns.get(path, ["slide"])), self.mpp)
        slides = {path: mpp for path, mpp in slides.items() if is_slide(path)}
        volumes = list_volumes((path for path in paths if "slide" not in columns.get(path, [])), self.reading)
        # A folder of slides can also look like one volume's slices.
        volumes = {path: how for path, how in volumes.items() if not any(s.is_relative_to(path) for s in slides)}
        named = name_inputs([*slides, *volumes], lambda path: (slide_name if path in slides else volume_name)(path))
        encoder = self.compute.load(self.volumes)
        slide_encoder = SlideEncoder(self.slides, encoder, self.compute)

        def one(name: str, path: Path) -> Path:
            if path in slides:
                return self._slide(name, path, slides[path], slide_encoder)
            return self._volume(path, volumes[path.absolute()], encoder)

        return run_each(named, one, self.compute.progress, self.compute.scheduler)

    def _volume(self, path: Path, reading: ReadOptions, encoder: Encoder) -> Path:
        if self.format == "h5":
            raise PathtoolError(f"{path}: is a volume, and TRIDENT's layout has no depth. Give --format zarr.")
        with open_volume(path) as volume:
            features = BiopsyFeatures(Biopsy(volume, reading), self.volumes, encoder, self.compute.cache)
            features.encode_all(self.compute)
            return features.store.path

    def _slide(self, name: str, path: Path, mpp: float | None, encoder: SlideEncoder) -> Path:
        with open_slide(path, mpp) as slide:
            encoded = encoder.encode(encoder.tiles(slide), self.compute.progress)
        if self.format == "zarr":
            return encoded.store
        file = self.compute.cache / f"{name}.h5"
        origin = " ".join([encoded.store.name, *encoder.encoder.keys])
        if file.exists() and not self.overwrite and stored_origin(file) != origin:
            raise PathtoolError(f"{file}: holds other features. Give another --out, or --overwrite to replace it.")
        write_trident(file, encoded, encoder.encoder.name, origin)
        return file

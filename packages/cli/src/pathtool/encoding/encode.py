"""`pathtool encode`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pathio import (
    Biopsy,
    ReadOptions,
    Tiling,
    open_volume,
    slide_name,
    volume_name,
)
from pathtool.batch.running import Outcomes, run_each
from pathtool.encoding.listing import Inputs, list_either
from pathtool.encoding.recipe import Compute, Recipe, SlideRecipe
from pathtool.encoding.slides import SlideEncoder
from pathtool.encoding.trident import stored_origin, write_trident
from pathtool.encoding.volumes import PixelStack, VolumeEncoder
from pathtool.errors import PathtoolError
from pathtool.results.naming import name_inputs


@dataclass(frozen=True)
class Encoding:
    """Stores go to `compute.cache`. HDF5 files have the plain grid that other tools cut."""

    compute: Compute
    volumes: Recipe = field(default_factory=Recipe)
    slides: SlideRecipe = field(default_factory=SlideRecipe)
    reading: ReadOptions = field(default_factory=ReadOptions)
    mpp: float | None = None
    format: Literal["zarr", "h5"] = "zarr"
    overwrite: bool = False

    def run(self, inputs: Inputs) -> Outcomes[Path]:
        """Encode volumes, slides, and folders or tables of them. Each result is a store, or an HDF5 file."""
        slides, volumes = list_either(inputs, self.mpp, self.reading)
        named = name_inputs([*slides, *volumes], lambda path: (slide_name if path in slides else volume_name)(path))
        recipe = self.slides
        if self.format == "h5":
            recipe = replace(recipe, tiling=Tiling(recipe.tiling.tile_um, recipe.tiling.normalise_stain))
        of_volumes = VolumeEncoder(self.volumes, self.compute) if volumes else None
        of_slides = SlideEncoder(recipe, self.compute.load(recipe), self.compute) if slides else None

        def one(name: str, path: Path) -> Path:
            if of_slides and path in slides:
                return self._slide(name, path, slides[path][0], of_slides)
            assert of_volumes is not None
            return self._volume(path, volumes[path.absolute()][0], of_volumes)

        return run_each(named, one, self.compute.progress, self.compute.scheduler)

    def _volume(self, path: Path, reading: ReadOptions, source: VolumeEncoder) -> Path:
        if self.format == "h5":
            raise PathtoolError(f"{path}: is a volume, and TRIDENT's layout has no depth. Give --format zarr.")
        with open_volume(path) as volume:
            stack = PixelStack(Biopsy(volume, reading), source)
            stack.encode_missing(stack.slices, self.compute.progress)
            return stack.store.path

    def _slide(self, name: str, path: Path, mpp: float | None, source: SlideEncoder) -> Path:
        with source.open(path, mpp) as slide:
            encoded = source.encode(slide, self.compute.progress)
        assert encoded.store is not None
        if self.format == "zarr":
            return encoded.store
        file, keys = Path(self.compute.cache) / f"{name}.h5", " ".join(source.encoder.keys)
        origin = f"{encoded.store.name} {keys}"
        if file.exists() and not self.overwrite and stored_origin(file) != origin:
            raise PathtoolError(f"{file}: holds other features. Give another --out, or --overwrite to replace it.")
        stain = " normalised stain" if self.slides.tiling.normalise_stain else ""
        write_trident(file, encoded, source.encoder.name, origin, keys + stain)
        return file

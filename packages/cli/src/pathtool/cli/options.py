"""Options that several commands share, declared once, and the records they make."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pathtool.cli.console import say, show_progress

if TYPE_CHECKING:
    from pathio import ReadOptions
    from pathtool.encoding.recipe import Compute, Recipe, SlideRecipe


def in_panel(panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=panel, **settings)


Out = Annotated[Path, typer.Option("--out", help="The folder to write.", file_okay=False, show_default=False)]
Model = Annotated[Path, typer.Option("--model", help="A trained model's folder.", show_default=False)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run wrote.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

Mpp = Annotated[
    float | None, in_panel("Slides", min=0.01, max=1000, help="Micrometres a pixel, instead of the file's.")
]
Encoder = Annotated[
    str | None,
    in_panel(
        "Features",
        metavar="NAME",
        help="Such as resnet50, phikon, uni2-h, midnight, a timm model, hf-hub:OWNER/NAME, or A+B for both. "
        "Default: resnet18, and resnet50 for .h5 files.",
    ),
]
Weights = Annotated[
    list[str] | None,
    in_panel("Features", metavar="[NAME=]FILE", help="Local encoder weights, instead of the hub's."),
]
Device = Annotated[str, in_panel("Computing", help="auto, cpu, cuda (every GPU), cuda:N or mps.")]


@dataclass(frozen=True)
class Testing:
    model: Annotated[
        Path | None, typer.Option("--model", help="Test this model on a new cohort, instead of cross-validating.")
    ] = None
    folds: Annotated[int, typer.Option(min=3, help="Patient folds.")] = 5
    leave_one_out: Annotated[bool, typer.Option("--leave-one-out", help="A fold for each patient.")] = False

    @property
    def fold_count(self) -> int | None:
        return None if self.leave_one_out else self.folds

    def warn_of_unused(self, *training: Any) -> None:
        """`training` is groups of options. A model that is tested was trained with its own."""
        if self.model and any(group != type(group)() for group in (replace(self, model=None), *training)):
            say("Warning: --model is tested as it was trained, so the options for training and folds are not used.")


@dataclass(frozen=True)
class Reading:
    voxel_um: Annotated[
        str | None, in_panel("Volumes", metavar="Z,Y,X", help="Voxel size, in the file's axis order.")
    ] = None
    nuclear: Annotated[str | None, in_panel("Volumes", help="The nuclear channel's index or name.")] = None
    cytoplasm: Annotated[str | None, in_panel("Volumes", help="The cytoplasm (eosin) channel's index or name.")] = None
    depth_axis: Annotated[
        str | None, in_panel("Volumes", help="The file's axis that is depth: 0, 1, 2 or z, y, x.")
    ] = None
    time: Annotated[
        str | None, in_panel("Volumes", metavar="N", help="The time point, from 0, of a file that has several.")
    ] = None

    def options(self) -> "ReadOptions":
        from pathtool.encoding.reading import parse_reading

        return parse_reading(self.voxel_um, self.nuclear, self.cytoplasm, self.depth_axis, self.time)


@dataclass(frozen=True)
class _Features:
    encoder: Encoder = None
    weights: Weights = None
    patch_um: Annotated[float, in_panel("Features", min=32, max=1024, help="A patch's side.")] = 256.0


@dataclass(frozen=True)
class VolumeFeatures(_Features):
    augmentations: Annotated[int, in_panel("Features", min=0, max=64, help="Stored variants of each patch.")] = 0
    normalisation: Annotated[
        Literal["safe", "paper"], in_panel("Features", help="paper takes the background from Otsu's threshold.")
    ] = "safe"
    colour: Annotated[
        Literal["fluorescence", "he"], in_panel("Features", help="he encodes the false-coloured image.")
    ] = "fluorescence"

    def recipe(self) -> "Recipe":
        from pathio import Patching
        from pathtool.encoding.recipe import Recipe

        patching = Patching(self.patch_um, self.normalisation, self.colour)
        return Recipe(self.encoder or Recipe.encoder, patching, self.augmentations, weights_by_name(self.weights))


@dataclass(frozen=True)
class SlideFeatures(_Features):
    window_um: Annotated[
        float | None, in_panel("Slides", min=4, help="The side of what is scored. Default: three quarters of a patch.")
    ] = None
    stride_um: Annotated[
        float | None, in_panel("Slides", min=4, help="The step between windows. Default: a quarter of a patch.")
    ] = None
    normalise_stain: Annotated[
        bool, in_panel("Slides", "--normalise-stain", help="Repaint each slide in standard stains.")
    ] = False
    segmenter: Annotated[
        Path | None, in_panel("Slides", help="A learned tissue mask, from pathtool ihc segmenter.")
    ] = None

    def recipe(self) -> "SlideRecipe":
        from pathio import WINDOWS
        from pathtool.encoding.recipe import SlideRecipe
        from pathtool.encoding.segmenters import segmenter_file

        mask = segmenter_file(self.segmenter) if self.segmenter else None
        scale = self.patch_um / WINDOWS.tile_um
        stride = self.stride_um or scale * WINDOWS.step_um
        window = self.window_um or stride * max(1, round(scale * WINDOWS.side_um / stride))
        tiling = replace(
            WINDOWS, tile_um=self.patch_um, normalise_stain=self.normalise_stain, window_um=window, stride_um=stride
        )
        return SlideRecipe(self.encoder or SlideRecipe.encoder, tiling, mask, weights_by_name(self.weights))


@dataclass(frozen=True)
class Hardware:
    device: Device = "auto"
    precision: Annotated[
        Literal["auto", "fp32", "fp16", "bf16", "int8"],
        in_panel(
            "Computing",
            help="auto is fp16 on CUDA, else bf16 or fp32. int8 is faster on a CPU; choose it when training.",
        ),
    ] = "auto"
    scheduler: Annotated[
        str | None,
        in_panel(
            "Computing", help="Spread inputs over Dask: a number of local processes, an address, or a .json file."
        ),
    ] = None

    def compute_in(self, cache: Path | None) -> "Compute":
        from pathtool.encoding.recipe import Compute, default_cache

        return Compute(self.device, self.precision, cache or default_cache(), show_progress, self.scheduler)


@dataclass(frozen=True)
class Computing(Hardware):
    cache: Annotated[
        Path | None,
        in_panel("Computing", help="Where features are kept. Default: $PATHTOOL_CACHE, or the user's cache."),
    ] = None

    def compute(self) -> "Compute":
        return self.compute_in(self.cache)


def weights_by_name(weights: list[str] | None) -> dict[str, Path]:
    pairs = (("", text) if Path(text).exists() or "=" not in text else text.split("=", 1) for text in weights or [])
    return {name: Path(file).expanduser() for name, file in pairs}

"""Options that several commands share, declared once, and the records they make."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pathtool.cli.console import show_progress

if TYPE_CHECKING:
    from pathtool.encoding.recipe import Compute, Recipe, SlideRecipe


def in_panel(panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=panel, **settings)


Out = Annotated[Path, typer.Option("--out", help="The folder to write.", file_okay=False, show_default=False)]
Model = Annotated[Path, typer.Option("--model", help="A trained model's folder.", show_default=False)]
TestedModel = Annotated[
    Path | None, typer.Option("--model", help="Test this model on a new cohort, instead of cross-validating.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run wrote.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Folds = Annotated[int, typer.Option(min=3, help="Patient folds. As many as there are patients leaves one out.")]

VoxelUm = Annotated[str | None, in_panel("Volumes", metavar="Z,Y,X", help="Voxel size, in the file's axis order.")]
Nuclear = Annotated[str | None, in_panel("Volumes", help="The nuclear channel's index or name.")]
Cytoplasm = Annotated[str | None, in_panel("Volumes", help="The cytoplasm (eosin) channel's index or name.")]
DepthAxis = Annotated[str | None, in_panel("Volumes", help="The file's axis that is depth: 0, 1, 2 or z, y, x.")]

Mpp = Annotated[
    float | None, in_panel("Slides", min=0.01, max=1000, help="Micrometres a pixel, instead of the file's.")
]
NormaliseStain = Annotated[bool, in_panel("Slides", "--normalise-stain", help="Repaint each slide in standard stains.")]
Segmenter = Annotated[Path | None, in_panel("Slides", help="A learned tissue mask, from pathtool ihc segmenter.")]

Encoder = Annotated[
    str,
    in_panel(
        "Features",
        help="resnet50, ctranspath, uni, virchow2, h-optimus-0, gigapath, a timm model, or several joined by +.",
    ),
]
Weights = Annotated[
    list[str] | None,
    in_panel("Features", metavar="[NAME=]FILE", help="Local encoder weights, instead of the hub's."),
]
PatchUm = Annotated[float, in_panel("Features", min=32, max=1024, help="A patch's side.")]
Augmentations = Annotated[int, in_panel("Features", min=0, max=64, help="Stored variants of each patch.")]
Normalisation = Annotated[
    Literal["safe", "paper"], in_panel("Features", help="paper takes the background from Otsu's threshold.")
]
Colour = Annotated[Literal["fluorescence", "he"], in_panel("Features", help="he encodes the false-coloured image.")]

Device = Annotated[str, in_panel("Computing", help="auto, cpu, cuda (every GPU), cuda:N or mps.")]
Precision = Annotated[
    Literal["auto", "fp32", "fp16", "int8"],
    in_panel("Computing", help="auto is fp16 on CUDA, else fp32. int8 is faster on a CPU; choose it when training."),
]
Cache = Annotated[
    Path | None,
    in_panel("Computing", help="Where features are kept. Default: $PATHTOOL_CACHE, or the user's cache."),
]
Scheduler = Annotated[
    str | None,
    in_panel("Computing", help="Spread inputs over Dask: a number of local processes, an address, or a .json file."),
]


def compute(device: str, precision: str, cache: Path | None, scheduler: str | None = None) -> "Compute":
    from pathtool.encoding.recipe import Compute, default_cache

    return Compute(device, precision, cache or default_cache(), show_progress, scheduler)


def weights_by_name(weights: list[str] | None) -> dict[str, Path]:
    pairs = (("", text) if Path(text).exists() or "=" not in text else text.split("=", 1) for text in weights or [])
    return {name: Path(file).expanduser() for name, file in pairs}


def recipe(
    encoder: str,
    weights: list[str] | None,
    patch_um: float = 256.0,
    augmentations: int = 0,
    normalisation: Normalisation = "safe",
    colour: Colour = "fluorescence",
) -> "Recipe":
    from pathio import Patching
    from pathtool.encoding.recipe import Recipe

    return Recipe(encoder, Patching(patch_um, normalisation, colour), augmentations, weights_by_name(weights))


def slide_recipe(
    encoder: str,
    weights: list[str] | None,
    patch_um: float = 256.0,
    normalise_stain: bool = False,
    segmenter: Path | None = None,
) -> "SlideRecipe":
    from pathio import Tiling
    from pathtool.encoding.recipe import SlideRecipe
    from pathtool.encoding.segmenters import segmenter_file

    mask = segmenter_file(segmenter) if segmenter else None
    return SlideRecipe(encoder, Tiling(patch_um, normalise_stain), mask, weights_by_name(weights))

"""What windows cost: CPU seconds to find, read, encode and pool a slide's tissue, on the plain grid and as windows.

python benchmarks/windows_cost.py SLIDE
"""

import sys
import tempfile
import time
from pathlib import Path

from pathio import WINDOWS, Tiling
from pathtool.encoding.recipe import Compute, SlideRecipe
from pathtool.encoding.slides import SlideEncoder

for name, tiling in (("resnet50", Tiling()), ("resnet50", WINDOWS), ("resnet18", Tiling()), ("resnet18", WINDOWS)):
    recipe, seconds = SlideRecipe(name, tiling), []
    encoder = Compute("cpu").load(recipe)
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            source = SlideEncoder(recipe, encoder, Compute("cpu", cache=cache))
            with source.open(Path(sys.argv[1]), None) as slide:
                start = time.process_time()
                encoded = source.encode(slide)
                seconds.append(time.process_time() - start)
    kind = "windows" if encoded.overlaps else "plain grid"
    print(f"{name}, {kind}: {len(encoded.grid.positions)} tiles, {len(encoded.tiles)} scored, {min(seconds):.2f} s")

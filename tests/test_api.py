"""pathtool from a notebook."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaozarrs
import zarr

import pathtool as api
from mil3d import MILClassifier
from pathfeat import PathfeatError
from pathtool.phantom.biopsy import Lesion, PhantomBiopsy
from pathtool.results.core_view import along_core

PAGE = Path(__file__).parent.parent / "docs/python.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
NEEDED = ("manifest.csv", "slides", "outlines")


def test_importing_and_reading_results_do_not_wait_for_torch():
    code = "import sys, pathtool; pathtool.load_results('.'); assert not {'torch', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_slide_gives_its_table_in_micrometres_and_its_plot(slides, tmp_path):
    result = api.run_ihc(str(slides / "slides/patient-01.tiff"), str(slides / "model"), str(tmp_path)).done[
        "patient-01"
    ]
    table = result.table()
    assert list(table) == ["x_um", "y_um", "probability", "uncertainty"]
    assert 1800 < table["x_um"].max() < 2200
    assert 500 < table["y_um"].max() < 900
    assert result.plot()._repr_svg_().count("Ambiguity")
    assert api.load_results(str(tmp_path)) == {"patient-01": result}
    assert result["decision"] == json.loads((result.folder / "result.json").read_text())["decision"]


def test_a_volume_gives_its_table_its_core_and_a_layer_that_lies_over_it(biopsies, tmp_path):
    PhantomBiopsy(5, 240, 256, 768, 20, Lesion(100, 40)).write(tmp_path / "v.ome.zarr")
    model = api.load_model(str(biopsies / "model"))
    result = api.run_triage(str(tmp_path / "v.ome.zarr"), model, str(tmp_path / "out")).done["v"]
    table, first = result.table(), result.selected[0]
    assert (set(table["x_um"]), set(table["y_um"])) == ({128, 384, 640}, {128})
    own = table["slice"] == first.slice
    assert (set(table["risk"][own]), table["attention"][own].sum()) == ({first.risk}, pytest.approx(1))
    core = along_core(result)
    assert (core.axis, core.risk.shape, core.tissue[0].sum()) == ("x", (12, 3), 0)
    assert core.risk[first.slice, table["attention"][own].argmax()] == pytest.approx(first.own_risk)
    layer = zarr.open_group(result.folder / "risk.ome.zarr", mode="r")
    yaozarrs.validate_zarr_store(result.folder / "risk.ome.zarr")
    scale, shift = layer.attrs["ome"]["multiscales"][0]["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([1, 20, 256, 256], [0, 0, 127.5, 127.5])
    np.testing.assert_array_equal(layer["0"][0, :, 0], core.risk)


def test_a_model_on_the_users_own_module_loads_again_only_with_that_module(biopsies, tmp_path):
    def module(seed):
        torch.manual_seed(seed)
        return torch.nn.Sequential(torch.nn.Conv2d(3, 8, 8, 8), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())

    volume, folder = biopsies / "volumes/patient-02.ome.zarr", str(tmp_path / "model")
    classifier = MILClassifier(hidden=4, attention=2, epochs=1, random_state=0)
    trained = api.train_triage(str(biopsies / "labels.csv"), folder, classifier, api.Recipe(module(0)))
    again = api.load_model(folder, encoder=module(0))
    risks = [
        api.run_triage(volume, m, tmp_path / str(n)).done["patient-02"].risk for n, m in enumerate([trained, again])
    ]
    assert risks[0] == risks[1]
    with pytest.raises(PathfeatError, match="give that module"):
        api.run_triage(volume, folder, tmp_path / "none")
    with pytest.raises(api.PathtoolError, match="other module weights"):
        api.run_triage(volume, api.load_model(folder, encoder=module(1)), tmp_path / "other")


@pytest.mark.parametrize("example", EXAMPLES, ids=["triage", "ihc", "own encoder"])
def test_the_manuals_examples_run(example, biopsies, slides, tiny_by_default, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in (biopsies / "labels.csv", biopsies / "volumes", *map(slides.joinpath, NEEDED)):
        Path(source.name).symlink_to(source)
    shutil.copytree(biopsies / "volumes/patient-02.ome.zarr", "biopsies/b.ome.zarr")
    Path("scans").mkdir()
    Path("scans/a.tiff").symlink_to(slides / "slides/patient-01.tiff")
    exec(example, {})
    assert list(tmp_path.glob("*model/model.json"))

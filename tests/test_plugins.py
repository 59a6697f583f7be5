"""A package from outside the workspace is installed, and all that it adds is used."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pathtool.phantom.slide import PhantomSlide

USE = """
import pathtool
from ihcreq import Settings, member_kind
from pathtool.site.watcher import watch
from pathtool.site.desk import OrderDesk

recipe, settings = pathtool.SlideRecipe("edges"), Settings(member_kind("nearest-mean"), sensitivity=1)
pathtool.train_ihc("manifest.csv", "model", settings, recipe)
model = pathtool.load_model("model")
assert (model.card.encoder.name, type(model.requester.ensemble.kind).__name__) == ("edges", "NearestMean")
done = pathtool.run_ihc("scans", model, "results").done
name = max(done, key=lambda name: done[name].score or 0)
open("export.csv", "w").write(f"slide,patient,case,block,level,stain\\n{name},P1,C1,A1,1,H&E\\n")
watch("site.toml", once=True)
desk = OrderDesk("site.toml")
desk.release(desk.orders()[0]["id"], "A. Name")
"""
SITE = """
mode = "approve"
model.folder = "model"
scanner = [{ name = "room", folder = "scans", suffixes = ["npy"] }]
watch.settle_seconds = 0
export = { file = "export.csv", settle_seconds = 0 }
identity.name_pattern = '(?P<slide>S\\d)'
panel.code = "PIN4"
output = { kind = "notebook", file = "sent.txt" }
"""


@pytest.mark.skipif(not shutil.which("uv"), reason="installing needs uv")
def test_a_reader_an_encoder_a_member_and_an_output_from_another_package(tmp_path):
    source = shutil.copytree(Path(__file__).parent / "plugin", tmp_path / "source")
    install = ["uv", "pip", "install", "--quiet", "--python", sys.executable, "--target", tmp_path / "site", source]
    subprocess.run(install, check=True, cwd=tmp_path)
    (tmp_path / "scans").mkdir()
    for number in range(6):
        np.save(tmp_path / f"scans/S{number}.rgb.npy", PhantomSlide(number, number % 2 == 1, 1024).pixels())
    lines = [f"p{number},scans/S{number}.rgb.npy,{number % 2}" for number in range(6)]
    (tmp_path / "manifest.csv").write_text("\n".join(["patient,slide,ihc_requested", *lines]))
    (tmp_path / "site.toml").write_text(SITE)
    path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    ran = subprocess.run(
        [sys.executable, "-c", USE], cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert "P1" in (tmp_path / "sent.txt").read_text()

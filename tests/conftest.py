"""End-to-end fixtures. Most use a tiny random encoder; `demo` uses the real one, which it downloads once."""

import csv
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from pathfeat import catalogue, network
from pathtool.cli.app import main
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.phantom.cohort import PhantomCohort
from pathtool.phantom.slide import write_slide_cohort


@dataclass
class Ran:
    status: int
    out: str
    err: str


def call(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["pathtool", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
    return stop.value.code


@pytest.fixture
def pathtool(capsys):
    def run(*arguments):
        capsys.readouterr()
        return Ran(call(*arguments), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def rows():
    return lambda path: list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="session")
def tiny(tiny_weights):
    return ["--encoder", "test_resnet", "--weights", tiny_weights]


@pytest.fixture
def tiny_by_default(tiny_weights, monkeypatch):
    for name in ("resnet50", "resnet18"):
        monkeypatch.setitem(catalogue.CATALOGUE, name, catalogue.find_spec("test_resnet"))
    monkeypatch.setattr(network, "download", lambda spec: tiny_weights)


@pytest.fixture(scope="session")
def biopsies(tmp_path_factory, tiny):
    """A folder with `labels.csv`, `volumes` and a trained `model`."""
    folder = tmp_path_factory.mktemp("biopsies")
    PhantomCohort(9, 18, PhantomBiopsy(0, 200, 256, 512, 20), (40, 80)).write(folder)
    assert call("triage", "train", folder / "labels.csv", "--out", folder / "model", "--hidden", 16, *tiny) == 0
    return folder


@pytest.fixture(scope="session")
def slides(tmp_path_factory, tiny):
    """A folder with `manifest.csv`, `slides`, `outlines` and a trained `model`."""
    folder = tmp_path_factory.mktemp("slides")
    manifest = write_slide_cohort(folder, 12)
    assert call("ihc", "train", manifest, "--out", folder / "model", "--members", 2, *tiny) == 0
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    ran = subprocess.run(
        [Path(sys.executable).with_name("pathtool"), "demo", "--out", folder], capture_output=True, text=True
    )
    if "could not be downloaded" in ran.stderr:
        pytest.skip("the encoder's weights are out of reach")
    assert ran.returncode == 0, ran.stderr
    return folder

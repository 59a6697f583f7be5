"""The manual's links lead somewhere, and its commands and those of `--help` run."""

import re
import shlex
import shutil
import tomllib
from importlib.metadata import version
from itertools import cycle
from pathlib import Path

import h5py
import numpy as np
import pytest
import typer
from PIL import Image

from pathio import open_volume
from pathtool.cli.app import app
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.site.demo import write_demo_site
from pathtool.site.desk import OrderDesk
from pathtool.site.judge import ModelJudge
from pathtool.site.settings import Site

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("packages/*/README.md"))]
# Parsed only. Each is too slow or needs a server, and has a test of its own elsewhere.
NOT_RUN = (
    "pathtool demo",
    "s3://",
    "--scheduler",
    "--compare",
    "int8",
    "--arrived",
    "round-2/labels.csv",
    "adapt local",
)
QUICKLY = {
    "triage train": "--epochs 1 --hidden 8",
    "triage evaluate": "--epochs 1 --hidden 8",
    "ihc train": "--members 2",
    "ihc evaluate": "--members 2 --folds 4",
    "ihc segmenter": "--steps 10",
}


def commands(group=None):
    group = group or typer.main.get_command(app)
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


def examples():
    written = [re.findall(r"^    (?:uv run )?(pathtool .*)", page.read_text("utf-8"), re.MULTILINE) for page in PAGES]
    lines = [*sum(written, []), *((command.epilog or "").removeprefix("Example: ") for command in commands())]  # noqa: RUF017
    return list(dict.fromkeys(shlex.join(shlex.split(line, comments=True)) for line in lines))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)', page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_command_has_an_example():
    assert [command.name for command in commands() if f" {command.name} " not in (command.epilog or "")] == []


def test_the_version_is_the_installed_one(pathtool):
    assert pathtool("--version").out == f"pathtool {version('pathtool')}\n"


def test_the_laboratorys_settings_are_valid():
    first, output = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/laboratory.md").read_text("utf-8"), re.DOTALL)
    site = Site.model_validate(tomllib.loads(first + output), context=ROOT)
    assert (site.mode, site.output.address) == ("shadow", "mllp://lis.example.org:2575")


@pytest.fixture
def desk(pathtool, biopsies, slides, tiny_by_default, tmp_path, monkeypatch):
    """Puts in the working folder what an example names. The default encoder is the tiny one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pathtool.review.server.serve", lambda folder, access, port, ready: ready(len(folder.scans())))
    volume, scans = biopsies / "volumes/patient-02.ome.zarr", sorted(slides.glob("slides/*"))

    def table(path, source, *change):
        path.parent.mkdir(exist_ok=True)
        text = re.sub(r",(volumes|slides|outlines)/", rf",{source.parent}/\1/", source.read_text())
        path.write_text(re.sub(*change, text) if change else text)

    def links(folder, files):
        folder.mkdir()
        for file in files:
            (folder / file.name).symlink_to(file)

    def masks(folder):
        folder.mkdir()
        for scan in scans[:2]:
            Image.fromarray(np.pad(np.ones((12, 64), np.uint8), ((6, 6), (0, 0)))).save(
                folder / f"{scan.stem}_mask.png"
            )

    def bdv(path):
        with h5py.File(path.with_suffix(".h5"), "w") as file:
            for channel, voxels in enumerate(open_volume(volume).read([0, 1])):
                file[f"t00000/s0{channel}/0/cells"] = voxels.swapaxes(0, 1)
        path.write_text("<SpimData><ImageLoader><hdf5>data.h5</hdf5></ImageLoader></SpimData>")

    def site(path, words):
        """In approve mode, with orders waiting unless the example is to make them."""
        write_demo_site(tmp_path, scans[:3], scans[3:4])
        shutil.copytree(slides / "model", "model")
        path.write_text(
            re.sub(r"settle_seconds = 1", "settle_seconds = 0", path.read_text()).replace("shadow", "approve")
        )
        if "watch" not in words:
            judge, asks = ModelJudge.judge, {"decision": "request", "score": 0.9}
            monkeypatch.setattr(ModelJudge, "judge", lambda *given: judge(*given).model_copy(update=asks))
            assert pathtool("ihc", "watch", path, "--once").status == 0

    def provide(words):
        job = slides if "ihc" in words else biopsies
        high = cycle((",GG2", ",GG3"))
        grades = (r"(?m),1$", lambda _: next(high)) if "GG3" in words else ()
        makers = {
            "labels.csv": lambda path: table(path, biopsies / "labels.csv", *grades),
            "manifest.csv": lambda path: table(path, slides / "manifest.csv"),
            "biopsies": lambda path: links(path, [volume]),
            "scans": lambda path: links(path, scans[:2]),
            "masks": masks,
            "data.xml": bdv,
            "site.toml": lambda path: site(path, words),
            "to-label": lambda path: pathtool("triage", "sections", volume, "--out", path),
            "results": lambda path: pathtool("triage", "run", volume, "--model", job / "model", "--out", path),
            **dict.fromkeys(("new.ome.zarr", "biopsy.ome.zarr"), PhantomBiopsy(3, 100, 256, 256, 20).write),
            **dict.fromkeys(("model", "triage-model", "ihc-model"), lambda path: path.symlink_to(job / "model")),
        }
        for before, word in zip(words, words[1:], strict=False):  # noqa: RUF007
            if before not in ("--out", "data.xml") and Path(word).name in makers and not Path(word).is_absolute():
                makers[Path(word).name](Path(word))
        if "site.toml" in words and "watch" not in words:
            desk = OrderDesk(Path("site.toml"))
            order = next(order["id"] for order in desk.orders() if order["releasable"])
            return [re.sub(r"^(ORDER|PT\w+)$", order, re.sub("^/var/.*", str(desk.results), word)) for word in words]
        return words

    return provide


@pytest.mark.parametrize("example", examples())
def test_examples_run(example, pathtool, desk):
    words = shlex.split(example)[1:]
    if any(mark in example for mark in NOT_RUN):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("pathtool", words).params
    else:
        ran = pathtool(*desk(words), *QUICKLY.get(" ".join(words[:2]), "").split())
        assert ran.status == 0, ran.err
        assert ran.out or ran.err

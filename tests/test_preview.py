import subprocess
import sys

import cv2
import numpy as np
import pytest

from pathio import write_ome_zarr, write_pyramid
from pathtool import load_results
from pathtool.phantom.biopsy import PhantomBiopsy
from pathtool.phantom.slide import PhantomSlide
from pathtool.preview.duration import in_words


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, rgb = tmp_path_factory.mktemp("preview"), PhantomSlide(1, False, 1024).pixels()
    inked, slides = rgb.copy(), folder / "slides"
    inked[300:540, 400:640] = inked[300:540, 400:640] * (np.array([60, 90, 210]) / 255)
    pictures = {"clean": np.vstack([rgb, rgb]), "inked": inked, "blurred": cv2.GaussianBlur(rgb, (0, 0), 5)}
    slides.mkdir()
    for name, pixels in pictures.items():
        write_pyramid(slides / f"{name}.tiff", pixels, 1.0)
    cv2.imwrite(str(slides / "=a&b #1.png"), rgb[..., ::-1])
    (slides / "damaged.svs").write_bytes(b"II*\0" + bytes(100))
    phantom = PhantomBiopsy(0, 200, 256, 512, 40)
    phantom.write(folder / "biopsy.ome.zarr")

    def clipped(index):
        return np.minimum(phantom.plane(index), np.array([2000, 65535], np.uint16)[:, None, None])

    write_ome_zarr(folder / "clipped.ome.zarr", clipped, 5, (40, 1, 1), ["nuclear", "eosin"])
    return folder


def test_slides_and_volumes_are_listed_worst_first(pathtool, rows, inputs, tmp_path):
    ran = pathtool("preview", inputs / "slides", *inputs.glob("*.zarr"), "--out", tmp_path)
    table = {row["name"]: row for row in rows(tmp_path / "preview.csv")}
    assert [(name, row["status"]) for name, row in table.items()] == [
        ("damaged", "stops"),
        ("'=a&b #1", "stops"),
        ("blurred", "stops"),
        ("inked", "check"),
        ("clipped", "check"),
        ("biopsy", "ready"),
        ("clean", "ready"),
    ]
    assert (ran.status, ran.out.splitlines()[0]) == (1, "2 ready, 2 to check, 3 would stop.")
    for name, words in {"'=a&b #1": "--mpp", "blurred": "out of focus", "clipped": "saturated"}.items():
        assert words in table[name]["message"]
    assert (table["clean"]["pieces"], table["inked"]["could_hide_focus"]) == ("2", "ink")
    assert float(table["inked"]["ink_mm2"]) == pytest.approx(0.24**2, rel=0.3)
    biopsy = load_results(tmp_path)["biopsy"]
    assert (biopsy.patches, len(biopsy.sections), biopsy.tissue_by_depth[0]) == (8, 3, (0, 0))
    page = (tmp_path / "preview.html").read_text("utf-8")
    assert (page.count("data:image/jpeg"), 'href="./%3Da%26b%20%231/report.html"' in page) == (6, True)
    assert all((tmp_path / name.lstrip("'") / "report.html").is_file() for name in table)


def test_a_corrected_option_replaces_the_preview(pathtool, rows, inputs, tmp_path):
    for options, status in ([], "stops"), (["--mpp", 1], "ready"), (["--mpp", 1, "--patch-um", 112], "stops"):
        assert pathtool("preview", inputs / "slides/=a&b #1.png", "--out", tmp_path, *options).status == 0
        assert [row["status"] for row in rows(tmp_path / "preview.csv")] == [status]


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("patient,slide\np,slides/clean.tiff\nq,slides/gone.tiff", "row 3"),
        ("patient,slide,ihc_requested\np,slides/clean.tiff,1\nq,slides/inked.tiff,maybe", "row 3"),
        ("patient,slide,ihc_requested\np,slides/clean.tiff,1", "patients with IHC requested"),
        ("patient,volume,slice,label\np,biopsy.ome.zarr,2,0\np,biopsy.ome.zarr,9,1", "slice 9 is out of range"),
    ],
)
def test_a_table_is_checked_as_by_train_and_its_sound_rows_are_shown(pathtool, rows, inputs, tmp_path, table, problem):
    (inputs / "table.csv").write_text(table)
    ran = pathtool("preview", inputs / "table.csv", "--out", tmp_path)
    assert (ran.status, problem in ran.err, problem in (tmp_path / "preview.html").read_text("utf-8")) == (
        1,
        True,
        True,
    )
    assert rows(tmp_path / "preview.csv")[-1].items() >= {"status": "ready", "patient": "p"}.items()


def test_other_results_are_never_replaced(pathtool, inputs, tmp_path):
    assert pathtool("triage", "sections", inputs / "biopsy.ome.zarr", "--out", tmp_path).status == 0
    ran = pathtool("preview", inputs / "biopsy.ome.zarr", "--out", tmp_path)
    assert (ran.status, "another --out" in ran.err, load_results(tmp_path)["biopsy"].job) == (2, True, "sections")


def test_it_does_not_wait_for_torch(inputs, tmp_path):
    script = "import sys, pathtool.preview.run as p; p.preview(sys.argv[2:], sys.argv[1]); exit('torch' in sys.modules)"
    given = tmp_path, inputs / "slides/inked.tiff", inputs / "biopsy.ome.zarr"
    assert subprocess.run([sys.executable, "-c", script, *given]).returncode == 0


def test_durations_are_rounded_to_what_can_be_promised():
    assert list(map(in_words, (5, 70, 1500, 9000))) == [
        "under a minute",
        "about a minute",
        "about 25 minutes",
        "about 2 hours",
    ]

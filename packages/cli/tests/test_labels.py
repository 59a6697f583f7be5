import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathio import write_ome_zarr
from pathtool.errors import PathtoolError, UsageError
from pathtool.tables.read import read_table
from pathtool.tables.write import write_csv
from pathtool.triage.labels import Labels, open_cohort


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    for name, width in (("a", 60), ("é b", 61)):
        planes = np.ones((10, 2, 40, width), np.uint8)
        write_ome_zarr(folder / "v" / f"{name}.zarr", planes.__getitem__, 10, (2.5, 1, 1), "nc")
    return folder


def read(folder, text, high_risk=()):
    (folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    with open_cohort(Labels(folder / "t.csv", high_risk)) as cohort:
        return [(s.patient, s.index, s.label in cohort.high_risk) for s in cohort.samples]


@pytest.mark.parametrize(
    "text",
    [
        "patient,volume,slice,label\n007,v/a.zarr,3,1\nNA1,v/é b.zarr,4,0",
        "\ufeffPatient;Volume;Depth (µm);LABEL\r\n007;v\\a.zarr;7,5;Yes\r\n;;;\r\nNA1;v\\e\u0301 b.zarr;10;no\r\n",
        "Study 12\n\nlabel\tslice\tvolume\tpatient\tnote\nTRUE\t3.0\tv/a.zarr\t 007 \tx, y\nFALSE\t4\tv/é b.zarr\tNA1",
        'patient, volume, slice, label\n"007", "v/a.zarr", 3, 1.0\n007, v/a.zarr, 5,\nNA1, v/é b.zarr, 4, 0.0',
    ],
)
def test_tables_as_people_save_them(folder, text):
    assert read(folder, text) == [("007", 3, True), ("NA1", 4, False)]


def test_a_workbook_with_a_title_and_a_sheet_of_notes(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (
        ["Study"],
        [],
        ["Patient", "Volume", "Slice", "Label"],
        ["007", "v/a.zarr", 3, True],
        [12, "v/é b.zarr", 4.0, False],
    ):
        sheet.append(row)
    book.save(folder / "t.xlsx")
    with open_cohort(Labels(folder / "t.xlsx")) as cohort:
        assert [(s.row.number, s.patient, s.index, s.label) for s in cohort.samples] == [
            (4, "007", 3, "1"),
            (5, "12", 4, "0"),
        ]


def test_every_problem_is_listed_with_its_row(folder):
    lines = [
        "p,v/a.zarr,1,1",
        "p,v/a.zarr,1,0",
        "q,v/a.zarr,2,0",
        "p,v/a.zarr,10,0",
        "P,v/gone.zarr,1.5,0",
        ",v/é b.zarr,1,1",
    ]
    with pytest.raises(PathtoolError) as raised:
        read(folder, "\n".join(["patient,volume,slice,label", *lines]))
    expected = [
        "3: labels the same slice",
        "4: its volume belongs to p",
        "5: slice 10 is out of range",
        "6: patient P is p",
    ]
    for problem in [*expected, "6: volume v/gone.zarr does not exist", "6: slice 1.5", "7: patient is empty"]:
        assert f"row {problem}" in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient;volume;depth_um;label\np;v/a.zarr;1,250;1", "decimal comma or a thousands"),
        ("patient;volume;depth_um;label\np;v/a.zarr;1.250;1", "decimal point or a thousands"),
        ("patient\tvolume\tdepth_um\tlabel\np\tv/a.zarr\t1.250\t1", "Write 1.2500 or 1250"),
        ("patient,volume,depth_um,label\np,v/a.zarr,7,5,1", "more cells than the header"),
        ("patient,volume,slice,label\né,v/a.zarr,1,1".encode("cp1252"), "CSV UTF-8"),
        ("patient,file,slice,label\np,v/a.zarr,1,1", "no header with the columns"),
    ],
)
def test_what_is_ambiguous_is_not_guessed(folder, text, message):
    with pytest.raises(PathtoolError, match=message):
        read(folder, text)


@pytest.mark.parametrize("text", ["n,m\n1.250,1", "n;m\n1.250;1\n0.5;1", "n;m\n1.2500;1", "n;m\n1,250;1\n0,5;1"])
def test_a_mark_is_decimal_where_the_table_shows_it(folder, text):
    (folder / "n.csv").write_text(text)
    assert read_table(folder / "n.csv", [["n", "m"]]).rows[0].number_in("n") == 1.25


def test_each_row_can_say_how_its_volume_is_read(folder):
    (folder / "t.csv").write_text(
        "patient;volume;depth_um;label;voxel_um;nuclear;depth_axis\n"
        "p;v/a.zarr;10;1;5 x 0,5 x 0,5;1,0;\nq;v/é b.zarr;10;0;;;y",
        "utf-8",
    )
    with open_cohort(Labels(folder / "t.csv")) as cohort:
        assert [(s.index, s.source.biopsy.channels, s.source.biopsy.depth_axis) for s in cohort.samples] == [
            (2, (1, 0), 0),
            (10, (0, 1), 1),
        ]


def test_tables_past_a_limit_are_refused(folder):
    with pytest.raises(PathtoolError, match="more than 200,000 rows"):
        read(folder, "patient,volume,slice,label\n" + "p\n" * 200_001)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "patient"
    book.save(folder / "far.xlsx")
    with pytest.raises(PathtoolError, match="XFD1000000"):
        read_table(folder / "far.xlsx", [["patient"]])


def test_readers_vote_on_risk_and_a_tie_is_high(folder):
    votes = {1: ["low", "gg2"], 2: ["low", "low", "gg2"], 3: ["low", "low", "gg2", "gg3", "gg4"]}
    lines = [f"p,v/a.zarr,{z},{label},r{n}" for z, labels in votes.items() for n, label in enumerate(labels)]
    text = "\n".join(["patient,volume,slice,label,reader", *lines])
    assert read(folder, text, ["GG2", "GG3", "GG4"]) == [("p", 1, True), ("p", 2, False), ("p", 3, True)]
    for named in ([], ["gg5"]):
        with pytest.raises(UsageError, match="--high-risk"):
            read(folder, text, named)


@given(st.text('=+-@a1,;" ', min_size=1).map(str.strip).filter(bool))
def test_text_is_never_written_as_a_formula_and_reads_back(folder, text):
    write_csv(folder / "w.csv", ["name", "n"], [[text, 1]])
    assert (folder / "w.csv").read_text().splitlines()[1].lstrip('"')[0] not in "=+-@"
    assert read_table(folder / "w.csv", [["name", "n"]]).rows[0].cells["name"] == text

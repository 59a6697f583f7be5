"""The export as it really comes."""

import os
import time

import pytest

from pathtool.errors import PathtoolError
from pathtool.site.export import Held
from pathtool.site.export_file import ExportFile
from pathtool.site.settings import read_site
from pathtool.site.stains import Stains
from pathtool.tables.read import read_table

HEADER = "slide,patient,case,block,level,stain,specimen,reported,family_name,comment\n"


def row(case, /, **cells):
    usual = (f"S-{case}-1", f"P{case}", f"S-{case}", "A1", "1", "H&E", "prostate", "", "", "")
    return ",".join((dict(zip(HEADER.strip().split(","), usual, strict=True)) | cells).values()) + "\n"


def read(lab, *rows, encoding="utf-8"):
    lab.export.write_bytes((HEADER + "".join(rows)).encode(encoding))
    return ExportFile(read_site(lab.site)).current()


@pytest.mark.parametrize(
    ("kind", "stains"),
    [
        ("he", "H&E|h+e|H & E x3|HEx3|HE L2|H&E L1-3|H&E (recut)|Recut|Deeper levels x2|Haematoxylin and Eosin|HES x2"),
        ("unrelated", "|Unstained|unstained x5|Spare|USS 2|Unstained for IHC|PAS|PAS x2"),
        ("ihc", "PIN4|PIN-4 repeat|CK 5/6|p63 + AMACR|H&E + p63|IHC|34βE12|SP17"),
        ("unknown", "HER2|Helicobacter|Giemsa|PASD|PIN4 spare|CK55|x3|H|?|#REF!"),
    ],
)
def test_stains(lab, kind, stains):
    lab.set(
        "scope.only",
        'scope.he_stains = ["HES"]\nscope.unrelated_stains = ["PAS"]\nscope.ihc_stains = ["SP17"]\nscope.only',
    )
    assert [stain for stain in stains.split("|") if Stains(read_site(lab.site)).kind(stain) != kind] == []


@pytest.mark.parametrize("column", ["patient", "block"])
@pytest.mark.parametrize(
    "text",
    [
        "#REF!",
        "#NAME?",
        "####",
        "01-Jan",
        "Mar-27",
        "1/2/2027",
        "2027-01-02 00:00:00",
        "4.45567E+06",
        "44556.0",
        "4.455.667",
    ],
)
def test_a_mangled_identifier_holds_its_case_and_no_other(lab, column, text):
    export = read(lab, row(1), row(1, slide="", stain="PIN4", **{column: text}), row(2))
    with pytest.raises(Held, match=f"{column} that is damaged"):
        export.identify("S-1-1")
    assert (export.identify("S-2-1").patient, len(export.problems)) == ("P2", 1)


@pytest.mark.parametrize(
    "text", ["007", "1E1", "12/27", "27-01-0042", "DEC-1234", "4.455.667-1", "1.1", "Marsh-01", "#4455"]
)
def test_ordinary_identifiers_are_not_taken_for_mangled(lab, text):
    assert read(lab, row(1, patient=text, block=text)).identify("S-1-1").block == text


@pytest.mark.parametrize(
    "bad",
    [
        row(1, slide="S-1-2", comment='"see prior'),
        row(1, slide="S-1-2", comment="big, firm"),
        row(1, slide="", patient="Doe, P1", stain="PIN4", comment="x"),
        row(1, slide="S-1-2", case="", stain="PIN4"),
        row(1, slide="", case="#REF!", stain="PIN4"),
        row(1, slide="S-1-2", family_name="Müller"),
        "S-1-2,P1,S-1\n",
    ],
)
def test_a_bad_row_holds_its_case_and_swallows_no_other(lab, bad):
    export = read(lab, row(1), bad, row(2), row(2, slide="", stain="PIN4", comment='a 5"'), row(3), encoding="cp1252")
    with pytest.raises(Held):
        export.identify("S-1-1")
    assert [bool(export.objection(export.identify(f"S-{case}-1"))) for case in (2, 3)] == [True, False]
    assert ["row 3" in problem for problem in export.problems] == [True]


def test_a_stray_quote_is_named_in_any_table_and_a_comment_may_have_lines(tmp_path):
    (file := tmp_path / "t.csv").write_text('a,b,c\n1,2,"two\nlines, here, with commas"\n3,"4,5\n')
    table = read_table(file, [("a",)])
    assert [row.text("c") for row in table.rows] == ["two\nlines, here, with commas"]
    with pytest.raises(PathtoolError, match="row 3: opens a quote"):
        table.check()


@pytest.mark.parametrize(("encoding", "named"), [("utf-16", "utf-8"), ("utf-8-sig", "cp1252"), ("cp1252", "cp1252")])
@pytest.mark.parametrize("name", ["Müller", "Na", "Null"])
def test_names_in_any_encoding(lab, encoding, named, name):
    lab.set("export = {", f'export = {{ encoding = "{named}",')
    assert read(lab, row(1, family_name=name), encoding=encoding).identify("S-1-1").family_name == name


@pytest.mark.parametrize(
    ("words", "final"),
    [
        ("|no|pending|Not yet|1900-01-01", None),
        ("yes|2027-01-04|04/01/27|Signed out", True),
        ("see note|preliminary", False),
    ],
)
def test_reported(lab, words, final):
    for word in words.split("|"):
        export = read(lab, row(1, reported=word))
        assert getattr(export.objection(export.identify("S-1-1")), "final", None) is final


def test_a_slide_may_carry_several_levels(lab):
    assert (
        read(lab, *(row(1, level=n, stain=f"HE L{n}") for n in ("10", "2", "2.0"))).identify("S-1-1").level == "2, 10"
    )


def test_no_rows_and_no_last_newline_are_ordinary_once_the_file_has_settled(lab, monkeypatch):
    assert read(lab).problems == read(lab, "-----," * 9 + "--\n", "(0 rows affected)\n").problems == []
    lab.set("settle_seconds = 0 }", "settle_seconds = 5 }"), monkeypatch.setattr(time, "sleep", lambda _: None)
    export = read(lab, row(1), row(2).strip())
    with pytest.raises(Held, match="half written"):
        export.identify("S-2-1")
    os.utime(lab.export, (time.time() - 61,) * 2)
    assert (export.identify("S-1-1").patient, ExportFile(read_site(lab.site)).current().identify("S-2-1").patient) == (
        "P1",
        "P2",
    )

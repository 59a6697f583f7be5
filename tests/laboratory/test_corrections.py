"""Orders follow from today's files, export and settings, whatever was thought before."""

import os
import shutil
import time

import pytest

from pathtool.errors import PathtoolError
from pathtool.site.identity import barcodes_in
from pathtool.site.report import monitor
from pathtool.site.settings import IdentitySettings
from pathtool.site.status import site_status


@pytest.fixture
def approving(lab):
    lab.set('"automatic"', '"approve"')
    return lab


def test_a_renamed_scan_withdraws_its_order_and_is_judged_as_its_true_slide(approving):
    lab = approving
    scan = lab.scan("S1")
    lab.list("S2"), lab.once()
    scan.rename(scan.with_stem("S2"))
    with pytest.raises(PathtoolError, match="since the watcher last looked"):
        lab.release()
    lab.once(), lab.release()
    assert (lab.slides(), lab.orders()) == ({"S1": "renamed", "S2": "request"}, {"S1": "suppressed", "S2": "sent"})
    assert "renamed S2.svs" in lab.desk.orders()[0].reason
    assert [file.parent.name for file in lab.desk.results.glob("*/result.json")] == ["S2.scan2"]
    lab.scan("S1", 0.8, listed=False), lab.once(), lab.release()
    assert [state for _, _, state in lab.states()] == ["suppressed", "sent", "sent"]


def test_a_copy_under_another_name_stops_the_order_until_one_is_removed(approving):
    lab = approving
    scan = lab.scan("S1")
    lab.list("S2"), lab.once()
    shutil.copy(scan, scan.with_stem("S2")), lab.once()
    assert (lab.slides()["S2"], "also there as S2.svs" in lab.desk.orders()[0].reason) == ("held", True)
    scan.unlink(), lab.once()
    assert lab.orders() == {"S1": "suppressed", "S2": "awaiting_approval"}


@pytest.mark.parametrize("change", ["chmod", "move", "restore", "scanner", "share"])
def test_a_file_that_is_only_touched_or_moved_strands_nothing(lab, change):
    (lab.folder / "outbox").rmdir()
    scan = lab.scan("S1")
    lab.once()
    if change == "chmod":
        os.utime(scan, (time.time() - 5,) * 2), scan.chmod(0o400)
    elif change == "move":
        (scan.parent / "done").mkdir(), scan.rename(scan.parent / "done/S1.svs")
    elif change == "restore":
        shutil.copy(scan, scan.with_stem("S1_restored")), scan.unlink()
    else:
        lab.set('name = "one"', 'name = "two"')
    if change == "share":
        shutil.copytree(scan.parent, lab.folder / "new"), lab.set('folder = "scanner"', 'folder = "new"')
    (lab.folder / "outbox").mkdir()
    assert (lab.once(), lab.judged, lab.orders()) == ("", ["S1"], {"S1": "sent"})
    ((state, file),) = [(scan.state, scan.file) for scan in lab.desk.scans()]
    assert (state, os.access(file, os.F_OK)) == ("request", True)


def test_the_order_of_a_scan_that_was_removed_waits_for_a_person(lab):
    (lab.folder / "outbox").rmdir()
    scan, _ = lab.scan("S1"), lab.scan("S2", 0.1)
    lab.once(), scan.unlink(), (lab.folder / "outbox").mkdir(), lab.once()
    assert (lab.orders(), "was removed" in lab.desk.orders()[0].reason) == ({"S1": "awaiting_approval"}, True)
    lab.release()
    assert lab.orders() == {"S1": "sent"}


@pytest.mark.parametrize("change", ["scanner", "file"])
def test_renaming_releases_nothing_that_came_in_shadow_mode(lab, change):
    lab.set('"automatic"', '"shadow"')
    scan = lab.scan("S1", listed=False)
    lab.once(), lab.set('"shadow"', '"automatic"'), lab.list("S1")
    lab.set('"one"', '"two"') if change == "scanner" else scan.rename(scan.with_stem("S1_b"))
    lab.once()
    assert lab.orders() == {"S1": "shadow"}


def test_a_corrected_patient_gets_the_order_and_a_result_in_their_name(approving):
    lab = approving
    lab.scan("S1", patient="wrong"), lab.once(), lab.correct("wrong", "right"), lab.once(), lab.release()
    assert (lab.states(), lab.judged) == ([("wrong", "A1", "suppressed"), ("right", "A1", "sent")], ["S1"] * 2)


@pytest.mark.parametrize("then", ["cancel", "resolve", "undo"])
def test_a_correction_after_sending_is_an_alarm_until_a_person_acts(lab, then):
    lab.scan("S1", patient="wrong"), lab.once(), lab.correct("wrong", "right")
    (order,) = lab.desk.orders()
    assert (order.id in lab.once(), "to patient right" in lab.alarms(), len(lab.sent())) == (True, True, 1)
    if then == "cancel":
        lab.desk.cancel(order.id, "Ann", "another patient's")
    elif then == "resolve":
        lab.desk.resolve(order.id, "Ann", arrived=True)
    else:
        lab.correct("right", "wrong")
    assert (lab.once(), lab.alarms()) == ("", "")
    offered = [("wrong", "A1", "cancelled"), ("right", "A1", "awaiting_approval")]
    assert lab.states() == (offered if then == "cancel" else [("wrong", "A1", "sent")])


def test_a_glass_that_is_moved_to_another_case_is_not_stained_twice_unasked(lab):
    lab.scan("S1", case="C1", patient="P"), lab.once(), lab.correct("C1", "C2")
    assert ("has gone out" in lab.once(), [state for _, _, state in lab.states()]) == (
        True,
        ["sent", "awaiting_approval"],
    )


def test_a_corrected_scope_or_stain_revives_what_it_blocked(lab):
    lab.scan("S1", specimen="bladder"), lab.scan("S2"), lab.list("", case="CS2", stain="PIN4"), lab.once()
    assert (lab.slides()["S1"], lab.orders()) == ("out_of_scope", {"S2": "suppressed"})
    lab.correct("bladder", "prostate"), lab.correct("PIN4", "unstained"), lab.once()
    assert lab.orders() == {"S1": "sent", "S2": "awaiting_approval"}


def test_a_stain_that_cannot_be_placed_holds_its_block_for_a_person(lab):
    lab.scan("S1"), lab.scan("S1b", case="CS1", stain="SP17"), lab.once()
    (order,) = lab.desk.orders()
    assert (order.state, "scope.unrelated_stains" in order.reason, lab.slides()["S1b"]) == (
        "awaiting_approval",
        True,
        "held",
    )
    lab.list("", case="CS1", stain="ZZ9")
    with pytest.raises(PathtoolError, match=r"ZZ9.*Release it again"):
        lab.release()
    lab.release()
    assert lab.orders() == {"S1": "sent"}


def test_an_order_that_nobody_released_lapses_with_its_case(approving):
    lab = approving
    lab.scan("S1"), lab.once()
    (order,), whole = lab.desk.queue(), lab.export.read_text()
    assert order.why == "It waits for a person: in approve mode, every order does. Release it or cancel it."
    with pytest.raises(PathtoolError, match="now rests on"):
        lab.desk.release(order.id, "Ann", result="another")
    lab.export.write_text(lab.header), lab.once()
    assert (lab.orders(), lab.desk.queue(), lab.desk.scans()[0].order) == ({"S1": "suppressed"}, [], order.id)
    lab.export.write_text(whole), lab.once()
    assert lab.desk.order(order.id).releasable


def test_a_new_panel_or_way_of_naming_orders_nothing_again(lab):
    lab.scan("S1"), lab.once(), lab.set('"PIN4"', '"TRIPLE"'), lab.set("<slide>S", "<slide>T")
    assert (lab.once(), lab.slides(), len(lab.desk.orders())) == ("", {"S1": "request"}, 1)


def test_the_case_is_waited_for_and_its_cap_keeps_the_highest(lab):
    lab.set("panel.code", "limits.per_case = 1\npanel.code")
    lab.scan("S1", 0.85, case="C"), lab.list("S2", case="C", block="B1"), lab.once()
    assert (lab.sent(), "waits for the rest of its case (S2)" in lab.desk.orders()[0].reason) == ([], True)
    lab.scan("S2", 0.93, listed=False), lab.once()
    assert lab.orders() == {"S1": "awaiting_approval", "S2": "sent"}
    assert [block.block for block in lab.desk.cases()[0].blocks] == ["B1", "A1"]


def test_the_wait_is_bounded_and_the_case_says_what_was_not_judged(lab, pathtool, monkeypatch):
    lab.scan("S1", case="C"), lab.list("S2", case="C", block="B1"), lab.scan("S3", None, case="C", block="D1")
    lab.once()
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later), os.utime(lab.export, (later, later))
    assert (lab.once(), lab.orders()) == ("", {"S1": "sent"})
    for command in ("orders", "status"):
        assert "Not judged in this case: S2 (not scanned); S3." in pathtool("ihc", command, lab.site).out


def test_a_model_that_has_not_earned_it_orders_nothing_by_itself(lab):
    lab.refusal = "It is at chance."
    lab.scan("S1")
    assert "Automatic mode is refused" in lab.once()
    lab.refusal = None
    assert (lab.once(), [(o.state, o.reason) for o in lab.desk.orders()]) == (
        "",
        [("awaiting_approval", "It is at chance.")],
    )


def test_a_model_that_is_unfamiliar_with_a_scanner_orders_nothing_by_itself(lab):
    for number, lab.unfamiliar in enumerate((0.9, 0, 0, 0.4, 0.4, 0), 1):
        lab.scan(f"S{number}")
        alarms = lab.once()
    assert [state == "sent" for state in lab.orders().values()] == [False, True, True, False, False, False]
    assert "pathtool ihc adapt" in alarms


def test_monitoring_misses_what_could_not_be_opened_and_labels_closed_cases(lab, rows):
    lab.set('"automatic"', '"shadow"')
    lab.scan("S1"), lab.scan("S2").write_text("torn"), lab.scan("S3", 0.1), lab.scan("S4"), lab.scan("S5")
    lab.once()
    for case in ("CS1", "CS2", "CS5"):
        lab.list("", case=case, stain="PIN4")
    lines = lab.export.read_text().splitlines()
    words = ["reported", *("pending" if "CS4" in line or "CS5" in line else "2027-01-04" for line in lines[1:])]
    lab.export.write_text("".join(f"{line},{word}\n" for line, word in zip(lines, words, strict=True)))
    shadow = monitor(str(lab.site), str(lab.folder / "out"))["shadow"]
    assert (shadow["sensitivity"]["value"], shadow["false_positive_rate"]["value"]) == (2 / 3, 0)
    assert (shadow["open_blocks"], shadow["missed"][0]["slides"]) == (1, {"S2.svs": "failed"})
    labelled = [(row["patient"], row["slide"], row["ihc_requested"]) for row in rows(lab.folder / "out/manifest.csv")]
    assert labelled == [(f"PCS{n}", str(lab.folder / f"scanner/S{n}.svs"), label) for n, label in ((1, "1"), (3, "0"))]


def test_an_idle_pass_reads_no_file_and_no_scan(lab, monkeypatch):
    lab.scan("S1"), lab.scan("S2", listed=False), lab.scan("S3", stain="CK5"), lab.once(), lab.once()
    lab.export.write_text(lab.export.read_text())
    for name in ("pathtool.site.export_file.read_export", "pathtool.site.reconciling.Placing", "pathio.identify"):
        monkeypatch.setattr(name, None)
    monkeypatch.setattr(lab, "properties", None)
    assert (lab.once(), site_status(lab.site).slide_counts) == ("", {"request": 1, "held": 1, "out_of_scope": 1})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("isyntax.barcode", "S27-1-A1-1"),
        ("ventana.Barcode1D", "S27-1-A1-1"),
        ("ventana.Barcode2D", "S27-1-A1-1"),
        ("mirax.NONHIERLAYER_0_LEVEL_3_SECTION.BARCODE_VALUE", "S27-1-A1-1"),
        ("mirax.NONHIERLAYER_1_LEVEL_2_SECTION.BARCODE_VALUE", "UzI3LTEtQTEtMQ=="),
    ],
)
def test_vendors_barcodes(name, value):
    others = {"mirax.NONHIERLAYER_0_LEVEL_3_SECTION.BARCODE_IMAGE_TYPE": "JPEG", "openslide.barcode": " "}
    assert barcodes_in(others | {name: value}, IdentitySettings()) == {name: "S27-1-A1-1"}


def test_an_export_whose_patients_lost_their_leading_zeros_is_not_used(lab):
    lab.scan("S1", 0.1, patient="00123"), lab.once()
    lab.correct("00123", "123")
    lab.scan("S2", patient="456")
    assert "lost their leading zeros: case CS1 had 00123" in lab.once()
    assert not lab.sent()
    lab.correct(",123,", ",00123,"), lab.correct(",456,", ",00456,")
    assert (lab.once(), lab.states()) == ("", [("00456", "A1", "sent")])

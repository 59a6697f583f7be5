"""A laboratory, as its staff use it. Most tests have a stand-in for the model that reads its answer from the file."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

from ihcreq.orders import Ledger
from pathtool.errors import PathtoolError, UsageError
from pathtool.ihc.manifest import Manifest, read_manifest
from pathtool.site.demo import write_demo_site
from pathtool.site.desk import OrderDesk
from pathtool.site.folder import ScannerFolder
from pathtool.site.report import monitor
from pathtool.site.settings import Scanner, read_site
from pathtool.site.watcher import watch


class Stopped(BaseException):
    pass


def test_the_demo_site_from_shadow_to_a_released_order(slides, pathtool, tmp_path):
    shutil.copytree(slides / "model", tmp_path / "model")
    files = sorted((slides / "slides").iterdir())
    site, scanner = write_demo_site(tmp_path, files[0:6:2], files[1:6:2]), tmp_path / "lab/scanner"
    site.write_text(site.read_text().replace("settle_seconds = 1", "settle_seconds = 0"))
    whole, before = files[7].read_bytes(), {path: path.stat().st_ctime_ns for path in (scanner, *scanner.iterdir())}
    assert pathtool("ihc", "watch", site, "--once").status == 0
    assert before == {path: path.stat().st_ctime_ns for path in (scanner, *scanner.iterdir())}
    orders = {order["case"]: order for order in json.loads(pathtool("ihc", "orders", site, "--json").out)}
    assert [orders["DEMO-1"][key] for key in ("block", "level", "panel", "state")] == ["A1", "2", "PIN4", "shadow"]
    assert (orders["DEMO-3"]["state"], list((tmp_path / "lab/outbox").iterdir())) == ("suppressed", [])

    site.write_text(site.read_text().replace('\nmode = "shadow"', '\nmode = "approve"'))
    shutil.copytree(tmp_path / "lab/not-yet-scanned", scanner, dirs_exist_ok=True)
    (scanner / "DEMO-2-A1-1_half.tiff").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    description = "Aperio Image Library\n|MPP = 1|Barcode = DEMO-3-A1-2"
    tifffile.imwrite(
        scanner / "7.svs",
        np.full((256, 256, 3), 200, np.uint8),
        tile=(256, 256),
        description=description,
        metadata=None,
    )
    ran = pathtool("ihc", "watch", site, "--once")
    assert (ran.status, "partly" in ran.err, "7.svs: out_of_scope: its stain is PIN4" in ran.err) == (1, True, True)
    (order,) = (order for order in OrderDesk(site).orders() if order["releasable"])
    assert (OrderDesk(site).results / order["result"] / "report.html").is_file()
    assert pathtool("ihc", "release", site, orders["DEMO-1"]["id"], "--by", "Ann").status == 1
    assert [pathtool("ihc", "release", site, order["id"], "--by", "Ann").status for _ in range(2)] == [0, 1]
    (dropped,) = (tmp_path / "lab/outbox").iterdir()
    assert b"PID|1||PHANTOM-4^" in dropped.read_bytes()
    events = map(json.loads, pathtool("ihc", "trail", site, order["id"]).out.splitlines())
    trail = {event["event"]: event["details"] for event in events}
    assert all(trail["request"][key] for key in ("sha256", "identity_source", "model_sha256", "score", "threshold"))
    (tmp_path / "lab/export.csv").write_text("slide,patient,case,block,level,stain,specimen\n")
    assert "3 labelled slides" in pathtool("ihc", "monitor", site, "--out", tmp_path / "monitoring").out
    _, entries = read_manifest(Manifest(tmp_path / "monitoring/manifest.csv"))
    assert sorted((entry.patient, entry.requested) for entry in entries)[1:] == [
        ("PHANTOM-2", False),
        ("PHANTOM-3", True),
    ]
    assert (trail["queued"]["by"], trail["message"]["body"].encode()) == ("Ann", dropped.read_bytes())


def test_doubtful_identity_is_held_and_other_slides_trigger_nothing(lab):
    lab.scan("unnamed", listed=False)
    lab.scan("S-late", listed=False)
    lab.scan("S-mislabelled", barcode="S0")
    lab.scan("S-twice"), lab.list("S-twice", case="other")
    lab.scan("S-shared", case="C9"), lab.list("S-theirs", case="C9", patient="another")
    lab.scan("S-mangled", patient="1.23457E+11")
    lab.scan("S-float", patient="4455667.0")
    lab.scan("S-no-level", level="")
    lab.scan("S-no-specimen", specimen="")
    held = dict.fromkeys((path.stem for path in (lab.folder / "scanner").iterdir()), "held")
    lab.scan("S-ihc", stain="CK5"), lab.scan("S-breast", specimen="breast")
    assert (lab.once().count("Its case is held"), lab.judged, lab.sent()) == (2, [], [])
    assert lab.slides() == held | {"S-ihc": "out_of_scope", "S-breast": "out_of_scope"}
    lab.list("S-late"), lab.scan("by-barcode", barcode="s0", listed=False)
    lab.once()
    assert lab.orders() == {"S-late": "sent", "S0": "sent"}


def test_one_picture_is_not_two_slides_and_a_rescan_is_not_a_second_order(lab):
    first = lab.scan("S1")
    lab.once()
    lab.list("S2")
    for name in ("S2", "S1_copy"):
        shutil.copy(first, first.with_stem(name))
    lab.scan("S1_rescan", 0.95, listed=False)
    lab.once()
    assert lab.slides() == {"S1": "request", "S2": "held", "S1_copy": "duplicate", "S1_rescan": "request"}
    assert len(lab.sent()) == 1


def test_the_order_names_the_level_with_the_strongest_focus(lab):
    for level, score in enumerate((0.6, 0.9, 0.1), 1):
        lab.scan(f"S{level}", score, case="C", level=level)
    lab.once()
    assert ["at level 2 of block C-A1" in message for message in lab.sent()] == [True]


def test_going_live_releases_no_slide_that_came_in_shadow_mode(lab):
    lab.set('"automatic"', '"shadow"')
    lab.scan("S1"), lab.scan("S2", listed=False)
    touched = lab.scan("S3", listed=False)
    lab.once()
    lab.set('"shadow"', '"automatic"')
    lab.list("S2"), lab.list("S3"), lab.scan("S4"), os.utime(touched, (time.time() - 9,) * 2)
    os.utime(lab.scan("S5"), (1e9, 1e9))
    lab.once()
    assert lab.orders() == {"S1": "shadow", "S2": "shadow", "S3": "shadow", "S4": "sent", "S5": "awaiting_approval"}


@pytest.mark.parametrize("change", ["stained", "other patient", "reported"])
def test_what_the_export_learns_before_release_stops_the_order(lab, change):
    lab.set('"automatic"', '"approve"')
    lab.scan("S1", case="C1")
    lab.once()
    lab.export.write_text(
        {
            "stained": lab.export.read_text() + ",PC1,c01,a-1,,CK 5/6,\n",
            "other patient": lab.export.read_text().replace("PC1", "P2"),
            "reported": lab.header.replace("\n", ",reported\n") + "S1,PC1,C1,A1,1,H&E,prostate,2027-01-02\n",
        }[change]
    )
    with pytest.raises(PathtoolError, match=r"export\.csv"):
        lab.desk.release(lab.desk.orders()[0]["id"], "Ann")
    assert (lab.orders(), lab.sent()) == ({"S1": "suppressed"}, [])


@pytest.mark.parametrize("fault", ["No such file", "minutes old", "half written", "no header"])
def test_nothing_is_sent_on_a_doubtful_export(lab, fault):
    lab.scan("S1"), lab.scan("S2")
    whole = lab.export.read_text()

    def spoil(_):
        lab.export.write_text({"half written": whole[:-12], "no header": ""}.get(fault, whole))
        {"No such file": lab.export.unlink, "minutes old": lambda: os.utime(lab.export, (0, 0))}.get(fault, str)()

    lab.meanwhile = spoil
    assert (fault in lab.once(), lab.sent(), lab.slides()["S2"]) == (True, [], "waiting")
    lab.meanwhile = str
    lab.export.write_text(whole)
    assert (lab.once(), len(lab.sent())) == ("", 2)


def test_a_lost_mount_is_an_alarm(lab, pathtool):
    lab.scan("S1", listed=False)
    lab.once()
    scanner = lab.folder / "scanner"
    scanner.rename(lab.folder / "away")
    assert ("Check its mount" in lab.once(), scanner.exists()) == (True, False)
    scanner.mkdir()
    assert ("now empty" in lab.once(), lab.slides()) == (True, {"S1": "held"})
    assert pathtool("ihc", "status", lab.site).status == 1
    (scanner / ".keep").touch()
    assert (lab.once(), lab.slides(), pathtool("ihc", "status", lab.site).status) == ("", {"S1": "vanished"}, 0)
    lab.set('folder = "scanner"', 'folder = "scanner", marker = "mounted"')
    assert "marker" in lab.once()


def test_a_file_that_is_still_changing_is_not_taken(lab, monkeypatch):
    lab.set("watch.settle_seconds = 0", "watch.settle_seconds = 3000")
    lab.scan("S1")
    with monkeypatch.context() as patch:
        patch.setattr(time, "sleep", lambda _: None)
        assert (lab.once(), lab.slides(), lab.judged) == ("", {"S1": "waiting"}, [])
    lab.set("watch.settle_seconds = 3000", "watch.settle_seconds = 0.05")
    lab.meanwhile = lambda _: lab.scan("S1", 0.125, listed=False)
    assert (lab.once(), lab.slides(), lab.orders()) == ("", {"S1": "waiting"}, {})
    lab.meanwhile = str
    assert (lab.once(), lab.slides()) == ("", {"S1": "no_request"})


@pytest.mark.parametrize("how", ["raises", "hangs", "kills"])
def test_a_bad_slide_blocks_nothing_and_stays_in_the_accounts(lab, pathtool, how):
    lab.set("watch.poll", f"watch.slide_timeout_seconds = {1 if how == 'hangs' else 600}\nwatch.poll")
    lab.scan("S1"), lab.scan("S2")
    freed = threading.Event()

    def fail(path):
        if path.stem == "S1" and (how != "hangs" or freed.wait()):
            raise Stopped if how == "kills" else MemoryError

    lab.meanwhile = fail
    for _ in range(3 if how == "kills" else 0):
        with pytest.raises(Stopped):
            lab.once()
    assert "S1.svs" in lab.once()
    freed.set()
    assert (lab.slides(), lab.orders()) == ({"S1": "failed", "S2": "request"}, {"S2": "sent"})
    lab.once(), lab.once(), lab.once()
    assert (lab.judged.count("S1"), pathtool("ihc", "status", lab.site).status) == (3, 1)
    lab.meanwhile = str
    pathtool("ihc", "retry", lab.site)
    assert (lab.once(), lab.orders()["S1"]) == ("", "sent")


def test_a_share_that_drops_out_during_a_read_uses_up_no_tries(lab):
    scanner, away = lab.scan("S1").parent, lab.folder / "away"
    lab.meanwhile = lambda path: (scanner.rename(away), path.read_text())
    for _ in range(3):
        lab.once(), away.rename(scanner)
    lab.meanwhile = str
    assert (lab.once(), lab.orders()) == ("", {"S1": "sent"})


def test_a_name_that_is_not_unicode_blocks_nothing(lab, pathtool):
    lab.scan(os.fsdecode(b"S\xff"), listed=False), lab.scan("S1")
    assert (lab.once(), lab.slides()) == ("", {"S\\udcff": "held", "S1": "request"})
    assert "held" in pathtool("ihc", "status", lab.site).out


def test_a_slide_of_several_files_changes_with_any_of_them(tmp_path):
    for name in ("a.mrxs", "a/Data0.dat", "a/label.tif", "day/b.NDPI", ".c.svs", "d.svs.part", "Thumbs.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
    slides = ScannerFolder(Scanner(name="s", folder=tmp_path)).look(False).slides
    (tmp_path / "a/Data0.dat").write_text("longer")
    assert {name: files.unchanged() for name, files in slides.items()} == {"a.mrxs": False, "day/b.NDPI": True}


def test_a_dicom_series_is_one_slide(real_data, tmp_path):
    for name in ("a.dcm", "b.dcm"):
        shutil.copyfile(real_data / "slides/camelyon_jpeg.dcm", tmp_path / name)
    (tmp_path / "damaged.dcm").write_text("x")
    slides = ScannerFolder(Scanner(name="s", folder=tmp_path)).look(False).slides
    assert {name: len(files.parts) for name, files in slides.items()} == {"a.dcm": 2, "damaged.dcm": 1}


def test_a_running_watcher_keeps_its_model_and_follows_its_settings(lab, monkeypatch, caplog):
    loads, steps = (
        [],
        iter(
            [
                lambda: (lab.set('"automatic"', '"shadow"'), lab.scan("S2")),
                lambda: (lab.set('"shadow"', '"oops"'), lab.scan("S3")),
                lambda: lab.set('"oops"', '"approve"'),
            ]
        ),
    )

    def sleep(seconds):
        if seconds:
            next(steps, lambda: sys.exit("done"))()

    monkeypatch.setattr(time, "sleep", sleep)
    lab.scan("S1")
    with pytest.raises(SystemExit):
        watch(lab.site, load=lambda settings: loads.append(settings) or lab)
    assert (lab.orders(), len(loads)) == ({"S1": "sent", "S2": "shadow", "S3": "awaiting_approval"}, 1)
    assert "correct these settings" in caplog.text


def test_stop_cancel_and_an_outbox_that_is_away(lab, pathtool):
    (lab.folder / "outbox").rmdir()
    lab.scan("S1")
    assert ("not delivered" in lab.once(), lab.orders()) == (True, {"S1": "queued"})
    (lab.folder / "outbox").mkdir()
    pathtool("ihc", "stop", lab.site, "--by", "Ann", "--reason", "new stainer")
    assert (lab.once(), lab.sent(), "new stainer" in pathtool("ihc", "status", lab.site).out) == ("", [], True)
    pathtool("ihc", "resume", lab.site, "--by", "Ann")
    lab.once()
    order = lab.desk.orders()[0]["id"]
    assert pathtool("ihc", "cancel", lab.site, order, "--by", " ", "--reason", "benign").status == 1
    assert "no doubt" in pathtool("ihc", "resolve", lab.site, order, "--by", "Ann", "--not-arrived").err
    assert pathtool("ihc", "cancel", lab.site, order, "--by", "Ann", "--reason", "benign").status == 0
    assert [message.split("ORC|")[1][:2] for message in lab.sent()] == ["NW", "CA"]
    assert "cancelled" in pathtool("ihc", "orders", lab.site).out


def test_a_lost_ledger_is_not_quietly_started_again(lab):
    lab.scan("S1")
    lab.once()
    (lab.folder / "ledger.sqlite").unlink()
    with pytest.raises(PathtoolError, match="ordered twice"):
        lab.once()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("panel.code", "panel.cod", "panel.cod: is not a setting"),
        ("output =", "# output =", r"needs an \[output\]"),
        ("scope.only", "# scope.only", "needs scope.only"),
        ('"outbox"', '"scanner/out"', "inside the folder"),
        ("?P<slide>", "", "needs a group"),
        ("(_.*)?", "(", "regular expression"),
        ("mode =", "format_version = 2\nmode =", "newer version"),
        ("mode =", "mode", "not valid TOML"),
    ],
)
def test_wrong_settings_are_named(lab, old, new, said):
    lab.set(old, new)
    with pytest.raises(UsageError, match=said):
        read_site(lab.site)


def test_the_default_is_shadow_with_no_address_and_the_desk_needs_no_torch(lab):
    lab.set('mode = "automatic"', ""), lab.set("output =", "# output =")
    assert (read_site(lab.site).mode, read_site(lab.site).output) == ("shadow", None)
    script = "import sys, pathtool.site.desk as d; print(d.OrderDesk(sys.argv[1]).orders(), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, lab.site], text=True) == "[] False\n"


def test_monitoring_counts_an_unassessed_block_as_missed(lab, pathtool):
    lab.set('"automatic"', '"shadow"')
    lab.unfamiliar = 0.3
    for number, score in enumerate([0.9] * 10 + [0.1, 0.1, None]):
        lab.scan(f"S{number + 1}", score, case=f"<b>{number + 1}")
    lab.once()
    for number in (1, 2, 11, 13):
        lab.list("", case=f"<b>{number}", stain="PIN4")
    lab.once()
    assert monitor(lab.site, lab.folder / "open").shadow.false_positive_rate is None
    lab.export.write_text(lab.header)  # The cases are closed, and leave the export.
    lab.set('"shadow"', '"automatic"'), lab.scan("S-live"), lab.once()
    with Ledger(lab.folder / "ledger.sqlite") as ledger:
        ledger.run("UPDATE slides SET seen_at = 1767700000 WHERE mode = 'shadow'")
    out = lab.folder / "monitoring"
    assert "0.50" in pathtool("ihc", "monitor", lab.site, "--out", out).out
    figures, page = json.loads((out / "monitoring.json").read_text()), (out / "report.html").read_text()
    first, _ = figures["weeks"]
    assert (first["week"], first["files"], first["order_rate"], len(first["flags"])) == ("2026-W02", 13, 10 / 13, 2)
    assert (figures["shadow"]["false_positive_rate"]["value"], len(figures["shadow"]["missed"])) == (8 / 9, 2)
    assert ("&lt;b&gt;13" in page, "<b>13" in page) == (True, False)
    (table := lab.folder / "theirs.csv").write_text("case,block,ihc_requested\n<b>1,A1,yes\n<b>2,A1,\n")
    assert "1.00" in pathtool("ihc", "monitor", lab.site, "--out", out, "--pathologists", table).out
    assert json.loads((out / "monitoring.json").read_text())["shadow"]["blocks_not_in_table"] == 12
    assert pathtool("ihc", "monitor", lab.site, "--out", lab.folder).status == 2


def test_the_manuals_examples_work(tmp_path, monkeypatch, capsys):
    root = Path(__file__).parents[2]
    settings = re.findall(r"```toml\n(.*?)```", (root / "docs/laboratory.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "site.toml").write_text("".join(settings).replace('"shadow"', '"automatic"'))
    assert read_site(tmp_path / "site.toml").output.tls
    monkeypatch.chdir(tmp_path)
    exec(re.findall(r"```py\n(.*?)```", (root / "packages/ihcreq/README.md").read_text("utf-8"), re.DOTALL)[-1], {})
    assert capsys.readouterr().out == "sent\n"

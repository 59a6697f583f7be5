"""Seeded weeks of renames, corrections, rescans, cancels, lost replies and kills, judged by what the receiver heard.

1. No order leaves for a patient or block other than the one that the export and the file then name.
2. No block gets two.
3. Every requested block is ordered, or shows why not.
"""

import json
import os
import random
import shutil
from collections import Counter
from contextlib import suppress
from math import inf

import hl7
import pytest

from ihcreq.orders import FileDrop, Ledger, Reply
from pathtool.errors import PathtoolError

SEEDS = int(os.environ.get("LABORATORY_SEEDS", "12"))
SLIDES = [f"S{case}{block}{level}" for case in "12" for block in "AB" for level in "12"]


class Killed(BaseException):
    pass


class Week:
    def __init__(self, lab, seed):
        self.lab, self.chance, self.scanner = lab, random.Random(seed), lab.folder / "scanner"
        self.rows = {s: {"case": f"C{s[1]}", "block": s[2], "specimen": "prostate"} for s in SLIDES}
        self.patients, self.stains = {"C1": "P1", "C2": "P2"}, {}
        self.live, self.heard, self.faults = {}, Counter(), []
        self.pictures, self.fuse, self.calm, self.overruled = 0, inf, False, ()
        (self.scanner / ".keep").touch()
        lab.set(
            "panel.code", f"watch.case_wait_minutes = {self.chance.choice([0, 60])}\nlimits.per_case = 2\npanel.code"
        )
        lab.meanwhile = lambda _: self.meddle()
        self.export()

    def export(self):
        lines = [
            f"{slide},{self.patients[row['case']]},{row['case']},{row['block']},{slide[3]},H&E,{row['specimen']}\n"
            for slide, row in self.rows.items()
        ]
        lines += [f",{self.patients[case]},{case},{block},,{stain},\n" for (case, block), stain in self.stains.items()]
        self.lab.export.write_text(self.lab.header + "".join(lines))

    def files(self):
        return sorted(self.scanner.glob("*.svs"))

    def requesting(self):
        """The slides in scope that a file with a focus now names."""
        named = {file.stem[:4] for file in self.files() if json.loads(file.read_text())[0] >= 0.5}
        return {slide for slide in named if self.rows[slide]["specimen"] == "prostate"}

    def receive(self, message):
        outcome = (
            "accepted" if self.calm else self.chance.choice(["accepted"] * 4 + ["lost", "away", "killed", "refused"])
        )
        if outcome in ("away", "refused"):
            return Reply("not_delivered" if outcome == "away" else "refused", "no.")
        if message.cancel:
            self.live.pop(message.order_id, None)
        else:
            self.check_order(message.order_id, hl7.parse(message.body.decode()))
        self.heard[message.cancel] += 1
        if outcome == "killed":
            raise Killed
        return Reply("unknown", "no reply.") if outcome == "lost" else Reply("accepted")

    def check_order(self, number, parsed):
        slide, block = parsed["OBX2.F5"], tuple(parsed["SPM.F2"].split("-"))
        row = self.rows[slide]
        if (parsed["PID.F3"], block) != (self.patients[row["case"]], (row["case"], row["block"])):
            self.faults.append(f"{number} is for another patient or block than the export names")
        if slide not in self.requesting() and number not in self.overruled:
            self.faults.append(f"{number} is for a slide that no file names")
        if block in self.live.values() or self.stains.get(block) == "PIN4":
            self.faults.append(f"{block} is ordered twice")
        self.live[number] = block

    def scan(self):
        self.pictures += 1
        name = self.chance.choice(SLIDES) + self.chance.choice(["", "", "_again"])
        score = self.chance.choice([0.1, round(0.5 + self.chance.random() / 2, 2), 0.9])
        (self.scanner / f"{name}.svs").write_text(json.dumps([score, "", self.pictures]))

    def handle_a_file(self, slide=""):
        if files := [file for file in self.files() if file.name.startswith(slide)]:
            file, other = self.chance.choice(files), self.scanner / f"{self.chance.choice(SLIDES)}.svs"
            acts = [lambda: file.replace(other)] * 2 + [lambda: shutil.copy(file, other), file.unlink, file.touch]
            with suppress(shutil.SameFileError):
                self.chance.choice(acts)()

    def meddle(self, slide=""):
        """At the worst moment: between the watcher's look and an order's leaving."""
        if not self.calm and self.chance.random() < 0.4:
            self.chance.choice([self.handle_a_file, self.correct])(slide)

    def correct(self, slide=""):
        row, pick = self.rows[slide or self.chance.choice(SLIDES)], self.chance.choice
        match pick(["patient", "block", "case", "specimen", "stain"]):
            case "patient":
                self.patients[row["case"]] = pick(["P1", "P2", "P3"])
            case "stain":
                self.stains[row["case"], row["block"]] = pick(["PIN4", "unstained", "SP17"])
            case column:
                row[column] = pick({"block": "AB", "case": ["C1", "C2"], "specimen": ["prostate", "skin"]}[column])
        self.export()

    def act_as_a_person(self):
        """Who looks in the laboratory's system before resolving, and may overrule a doubt that was shown."""
        if not (orders := [order for order in self.lab.desk.orders() if not order.superseded]):
            return
        order, desk = self.chance.choice(orders), self.lab.desk
        with suppress(PathtoolError):
            if order.state in ("unknown", "cancelling"):
                desk.resolve(order.id, "Ann", arrived=(order.id in self.live) == (order.state == "unknown"))
            elif order.releasable and self.chance.random() < 0.8:
                self.overruled = (*self.overruled, order.id) if "was removed" in order.reason else self.overruled
                self.meddle(order.slide)
                desk.release(order.id, "Ann")
            else:
                desk.cancel(order.id, "Ann", "on reflection")

    def watch(self):
        self.fuse = self.chance.choice([inf, inf, self.chance.randrange(300)])
        self.lab.once()

    def step(self):
        steps = [self.scan, self.handle_a_file, self.correct, self.act_as_a_person, self.watch]
        with suppress(Killed):
            self.chance.choices(steps, [4, 2, 2, 3, 5])[0]()
        self.fuse = inf

    def check_at_rest(self):
        self.calm = True
        self.lab.once(), self.lab.once(), self.lab.once()
        events = len(self.lab.desk.trail())
        self.lab.once()
        assert [event for event in self.lab.desk.trail()[events:] if event.event != "alarm"] == []
        orders = {(order.case, order.block): order for order in self.lab.desk.orders() if not order.superseded}
        troubled = {scan.slide for scan in self.lab.desk.scans() if scan.state in ("held", "failed") and scan.reason}
        for slide in self.requesting() - troubled:
            order = orders[self.rows[slide]["case"], self.rows[slide]["block"]]
            assert order.id in self.live or order.reason
            assert order.patient == self.patients[order.case] or order.id in self.lab.alarms()
        for number, (case, _) in self.live.items():
            (order,) = (order for order in orders.values() if order.id == number)
            assert order.patient == self.patients[case] or number in self.lab.alarms()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_three_rules_hold_through_an_untidy_week(lab, monkeypatch, seed):
    week, run = Week(lab, seed), Ledger.run

    def run_until_killed(ledger, sql, *values):
        """Before any statement at all."""
        week.fuse -= 1
        if week.fuse < 0:
            raise Killed
        return run(ledger, sql.replace("synchronous = EXTRA", "synchronous = OFF"), *values)

    monkeypatch.setattr(Ledger, "run", run_until_killed)
    monkeypatch.setattr(FileDrop, "send", lambda _, message: week.receive(message))
    for _ in range(70):
        week.step()
    week.check_at_rest()
    assert week.faults == []
    assert lab.desk.orders()

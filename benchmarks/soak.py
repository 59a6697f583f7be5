"""Two watchers on one ledger, through slow copies, rescans, a receiver that drops out, and kill -9.

The processes, the files and the loopback receiver are real. The model is a stand-in that reads its answer from the
file. What the receiver heard is checked against the plan, not against the ledger. Exits with 1 if anything is wrong.
"""

import argparse
import hashlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import hl7

from ihcreq.orders import Judgement
from pathtool.errors import PathtoolError
from pathtool.site.desk import OrderDesk
from pathtool.site.status import site_status
from pathtool.site.watcher import watch

SITE = """
mode = "automatic"
model.folder = "none"
panel.code = "PIN4"
scanner = [{{ name = "soak", folder = "scanner" }}]
watch = {{ poll_seconds = 0.05, settle_seconds = 0.2, case_wait_minutes = 0.01 }}
export = {{ file = "export.csv", settle_seconds = 0.02 }}
identity.name_pattern = '(?P<slide>[^_]+)(_.*)?'
scope.only = {{}}
limits = {{ per_day = 100000 }}
output = {{ kind = "mllp", host = "127.0.0.1", port = {port}, provider = "DR", deduplicates = {deduplicates} }}
"""


class StandIn:
    sha256 = "0"

    def __init__(self, _):
        pass

    def why_not_automatic(self):
        return None

    def properties(self, path):
        if not path.read_bytes().endswith(b"END"):
            raise PathtoolError(f"{path}: is only partly written.")
        return {}

    def judge(self, path, folder, mpp, who):
        kind, score = path.read_bytes().split()[:2]
        if kind == b"crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.03)
        decision = "request" if float(score) >= 0.5 else "no_request"
        return Judgement(decision=decision, score=float(score), threshold=0.5, model_sha256=self.sha256)


@dataclass(frozen=True)
class Slide:
    case: str
    block: str
    level: int
    kind: str
    """he, ihc, stranger (not in the export), damaged or crashes."""
    score: float
    suffix: str = ""

    @property
    def id(self):
        return f"{self.case}-{self.block}-{self.level}"

    @property
    def file(self):
        return f"{self.id}{self.suffix}.svs"

    def content(self):
        return f"{self.kind} {self.score} {self.id} {'x' * 2000}{'' if self.kind == 'damaged' else 'END'}".encode()

    def row(self):
        stain = "PIN4" if self.kind == "ihc" else "H&E"
        return f"{self.id},patient-{self.case},{self.case},{self.block},{self.level},{stain}\n"


def plan(count, chance):
    """`count` slides, and then the order of their copies, rescans among them."""
    slides = []
    for number in range(count):
        kind = chance.choices(["he", "ihc", "stranger", "damaged"], [88, 6, 4, 2])[0]
        kind = "crashes" if number % 250 == 7 else kind
        case, block, level = f"C{number // 6}", f"A{number % 6 // 2 + 1}", number % 2 + 1
        slides.append(Slide(case, block, level, kind, round(chance.random() * 0.85, 4)))
    copies = [(float(number), slide) for number, slide in enumerate(slides)]
    for number, slide in enumerate(slides):
        if slide.kind == "he" and chance.random() < 0.15:
            # Over the first scan or beside it, with the same bytes or with new ones that get the same decision.
            score = slide.score + chance.choice([0, 1e-6])
            copies.append(
                (number + chance.uniform(5, 40), replace(slide, score=score, suffix=chance.choice(["", "_b"])))
            )
    return slides, [slide for _, slide in sorted(copies, key=lambda copy: copy[0])]


class Watchers:
    def __init__(self, site, log):
        self.command, self.log = [sys.executable, __file__, "--watch", site], log
        self.processes, self.kills, self.exits = [self.start(), self.start()], 0, Counter()
        self.lock = threading.Lock()

    def start(self):
        return subprocess.Popen(self.command, stderr=self.log)

    def kill(self, which, most):
        with self.lock:
            for process in (self.processes[number] for number in which):
                if self.kills < most and process.poll() is None:
                    process.kill()
                    process.wait()
                    self.kills += 1

    def revive(self):
        with self.lock:
            for number, process in enumerate(self.processes):
                if process.poll() is not None:
                    self.exits[process.returncode] += 1
                    self.processes[number] = self.start()


class Receiver:
    """Takes every message that it hears. While `unruly`, it goes away, drops replies and splits them."""

    def __init__(self, chance):
        self.chance, self.heard, self.faults = chance, [], Counter()
        self.unruly, self.running, self.before_reply = True, True, lambda: False
        # Keeps the port ours while nothing listens on it.
        self.holder = socket.socket()
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.port = self.holder.getsockname()[1]

    def serve(self):
        with self.holder:
            while self.running:
                with socket.create_server(("127.0.0.1", self.port)) as server:
                    server.settimeout(0.05)
                    until = time.monotonic() + self.chance.uniform(1, 4)
                    while self.running and (not self.unruly or time.monotonic() < until):
                        with suppress(OSError), server.accept()[0] as line:
                            self.answer(line)
                if self.running:
                    self.faults["outages"] += 1
                    time.sleep(self.chance.uniform(0.2, 1))

    def answer(self, line):
        frame = b""
        while not frame.endswith(b"\x1c\r"):
            if not (piece := line.recv(65536)):
                return
            frame += piece
        self.heard.append(frame[1:-2])
        if self.unruly and self.before_reply():
            self.faults["kills before the reply"] += 1
        elif self.unruly and self.chance.random() < 0.1:
            self.faults["lost replies"] += 1
        else:
            reply = b"\x0b" + str(hl7.parse(frame[1:-2].decode()).create_ack("AA")).encode() + b"\x1c\r"
            cut = self.chance.randrange(1, len(reply))
            write_slowly(line.sendall, reply, [cut], 0.005)


def write_slowly(write, content, cuts, pause):
    for start, end in zip([0, *cuts], [*cuts, len(content)], strict=True):
        time.sleep(pause if start else 0)
        write(content[start:end])


def copy(path, content, cuts, pause):
    with path.open("wb", buffering=0) as file:
        write_slowly(file.write, content, cuts, pause)


def soak(folder, count, kills, seed, deduplicates):
    chance, site = random.Random(seed), folder / "site.toml"
    (slides, copies), receiver = plan(count, chance), Receiver(random.Random(seed + 1))
    (folder / "scanner").mkdir()
    site.write_text(SITE.format(port=receiver.port, deduplicates=str(deduplicates).lower()))
    with (folder / "watchers.log").open("w") as log, ThreadPoolExecutor(8) as pool:
        watchers, aim = Watchers(site, log), random.Random(seed + 2)
        planned = 0

        def kill_before_reply():
            """The worst moment: the order has arrived, and its sender does not know."""
            before = watchers.kills
            watchers.kill([0, 1] if aim.random() < 0.3 else [], min(planned + 2, kills))
            return watchers.kills > before

        receiver.before_reply = kill_before_reply
        serving, writing = pool.submit(receiver.serve), {}
        try:
            for number, slide in enumerate(copies):
                if number % 12 == 0:  # So some slides come before their rows.
                    export(folder, slides, number + 6)
                if slide.file in writing:
                    writing[slide.file].result()
                # A stall outlasts the settling time.
                pause = chance.choices([0, 0.05, 0.6], [5, 4, 1])[0]
                cuts = sorted(chance.sample(range(1, 2000), 2))
                writing[slide.file] = pool.submit(copy, folder / "scanner" / slide.file, slide.content(), cuts, pause)
                time.sleep(chance.uniform(0.02, 0.2))
                watchers.revive()
                planned = kills * (number + 1) // len(copies)
                watchers.kill([chance.randrange(2)], planned)
            export(folder, slides, count)
            for written in writing.values():
                written.result()
            while watchers.kills < kills:
                time.sleep(0.3)
                watchers.revive()
                watchers.kill([chance.randrange(2)], kills)
            receiver.unruly, deadline = False, time.monotonic() + 120
            while (faults := check(site, slides, copies, receiver.heard, deduplicates)) and time.monotonic() < deadline:
                watchers.revive()
                time.sleep(0.3)
        finally:
            receiver.running, killed = False, watchers.kills
            watchers.kill([0, 1], float("inf"))
        serving.result()
    faults = check(site, slides, copies, receiver.heard, deduplicates)
    faults += [f"a watcher exited with {status}" for status in watchers.exits if status != -signal.SIGKILL]
    status = site_status(site)
    return {
        "slides": count,
        "rescans": len(copies) - count,
        "kills": killed,
        "receiver": dict(receiver.faults),
        "messages_heard": len(receiver.heard),
        "distinct_messages": len(set(receiver.heard)),
        "files": status["slide_counts"],
        "orders": status["order_counts"],
        "faults": faults,
    }


def export(folder, slides, up_to):
    """Rewritten in place, with a pause in mid-row. The pathologists' orders are all there from the start."""
    rows = [s.row() for n, s in enumerate(slides) if s.kind == "ihc" or (n < up_to and s.kind != "stranger")]
    content = "".join(["slide,patient,case,block,level,stain\n", *rows]).encode()
    copy(folder / "export.csv", content, [content.index(b",", len(content) // 2)], 0.08)


def check(site, slides, copies, heard, deduplicates):
    faults, scans = [], site_status(site)["slides"]
    latest = {scan["path"]: scan for scan in scans}
    for file, slide in {slide.file: slide for slide in copies}.items():
        scan, decision = latest.get(file, {}), "request" if slide.score >= 0.5 else "no_request"
        expected = {"he": (decision, "duplicate"), "ihc": ("out_of_scope",), "stranger": ("held",)}
        if scan.get("state") not in expected.get(slide.kind, ("failed",)):
            faults.append(f"{file} ({slide.kind}) is {scan.get('state')}: {scan.get('reason')}")
        elif slide.kind == "he" and scan["sha256"] != hashlib.sha256(slide.content()).hexdigest():
            faults.append(f"{file} was judged on other bytes")
    faults += [f"{scan['path']} still waits" for scan in scans if scan["state"] == "waiting"]
    stained = {(slide.case, slide.block) for slide in slides if slide.kind == "ihc"}
    levels = defaultdict(set)
    for slide in slides:
        if slide.kind == "he" and slide.score >= 0.5:
            levels[slide.case, slide.block].add(str(slide.level))
    arrived = defaultdict(list)
    for body in list(heard):
        message = hl7.parse(body.decode())
        key = case, _ = tuple(message["SPM.F2"].split("-"))
        arrived[key].append(body)
        if key in stained or message["PID.F3"] != f"patient-{case}" or message["OBX.F5"] not in levels.get(key, ()):
            faults.append(f"{key} got a wrong order")
    faults += [f"{key} was ordered twice" for key, all in arrived.items() if len(set(all) if deduplicates else all) > 1]
    orders = {(order["case"], order["block"]): order["state"] for order in OrderDesk(site).orders()}
    for key in {*levels, *orders}:
        right = {"accepted"} if key in arrived else set()
        right = {"suppressed"} if key in stained else right | (set() if deduplicates else {"unknown"})
        if key not in levels or orders.get(key) not in right:
            faults.append(f"the order of {key} is {orders.get(key)}")
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slides", type=int, default=500)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deduplicates", action="store_true", help="declare that the receiver does")
    parser.add_argument("--watch", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.watch:
        watch(given.watch, load=StandIn)
    with tempfile.TemporaryDirectory() as temporary:
        found = soak(Path(temporary), given.slides, given.kills, given.seed, given.deduplicates)
    print(json.dumps(found, indent=2))
    sys.exit(bool(found["faults"]))

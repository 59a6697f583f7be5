"""A laboratory with a stand-in for the model, which reads its answer from the file."""

import json

import pytest

from ihcreq.orders import Judgement
from pathtool.site.desk import OrderDesk
from pathtool.site.status import site_status
from pathtool.site.watcher import watch

HEADER = "slide,patient,case,block,level,stain,specimen\n"
SITE = """mode = "automatic"
model.folder = "model"
panel.code = "PIN4"
scanner = [{ name = "one", folder = "scanner" }]
watch.settle_seconds = 0
watch.poll_seconds = 0.01
export = { file = "export.csv", settle_seconds = 0 }
identity.name_pattern = '(?P<slide>S[^_]+)(_.*)?'
scope.only.specimen = ["prostate"]
output = { kind = "drop", folder = "outbox", provider = "DR" }
"""


class Lab:
    header, sha256, refusal, unfamiliar = HEADER, "ab" * 32, None, 0.0

    def __init__(self, folder):
        self.folder, self.site, self.export = folder, folder / "site.toml", folder / "export.csv"
        self.judged, self.meanwhile = [], lambda path: None
        (folder / "scanner").mkdir()
        (folder / "outbox").mkdir()
        self.site.write_text(SITE)
        self.export.write_text(HEADER + "S0,P0,C0,A1,1,H&E,prostate\n")
        self.desk = OrderDesk(self.site)

    def set(self, old, new):
        assert old in self.site.read_text()
        (draft := self.folder / "draft").write_text(self.site.read_text().replace(old, new))
        draft.replace(self.site)

    def list(self, slide, case=None, patient=None, block="A1", level=1, stain="H&E", specimen="prostate"):
        case = case or f"C{slide}"
        with self.export.open("a") as file:
            file.write(f"{slide},{patient or f'P{case}'},{case},{block},{level},{stain},{specimen}\n")

    def correct(self, old, new):
        assert old in self.export.read_text()
        self.export.write_text(self.export.read_text().replace(old, new))

    def release(self):
        for order in self.desk.orders():
            if order.releasable:
                self.desk.release(order.id, "Ann")

    def alarms(self):
        return " ".join(site_status(self.site).alarms)

    def states(self):
        return [(order.patient, order.block, order.state) for order in self.desk.orders()]

    def scan(self, name, score=0.9, listed=True, barcode="", **row):
        (path := self.folder / "scanner" / f"{name}.svs").write_text(json.dumps([score, barcode, ascii(name)]))
        if listed:
            self.list(name, **row)
        return path

    def properties(self, path):
        return {"openslide.barcode": json.loads(path.read_text())[1]}

    def why_not_automatic(self):
        return self.refusal

    def judge(self, path, folder, mpp, who):
        score = json.loads(path.read_text())[0]
        self.judged.append(path.stem)
        self.meanwhile(path)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "result.json").write_text("{}")
        decision = "not_assessed" if score is None else "request" if score >= 0.5 else "no_request"
        result = {"decision": decision, "score": score, "threshold": 0.5, "model_sha256": self.sha256}
        return Judgement(**result, reason_code="unfamiliar", expected_rate=0.2, unfamiliar_share=self.unfamiliar)

    def once(self):
        return " ".join(watch(self.site, True, lambda _: self))

    def slides(self):
        return {slide["path"].removesuffix(".svs"): slide["state"] for slide in site_status(self.site)["slides"]}

    def orders(self):
        return {order["slide"]: order["state"] for order in self.desk.orders()}

    def sent(self):
        return [path.read_bytes().decode() for path in sorted((self.folder / "outbox").iterdir())]


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)

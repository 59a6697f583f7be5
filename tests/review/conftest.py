"""The review server without a browser, and results to review."""

import io
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image
from werkzeug.test import Client

from pathtool.ihc.model import IhcModel
from pathtool.ihc.run import Requesting
from pathtool.review.folder import ReviewFolder
from pathtool.review.guard import Access
from pathtool.review.server import review_application
from pathtool.review.settings import ReviewSettings
from pathtool.triage.model import TriageModel
from pathtool.triage.run import Triage


class Page:
    """What the page's script does."""

    def __init__(self, application):
        self.client = Client(application)

    def get(self, path, **query):
        return self.client.get(f"/token/api/{path}", query_string=query, buffered=True)

    def rows(self, reader="Ann"):
        cases = self.get("cases", reader=reader).json
        return {row["name"]: row for case in cases for block in case["blocks"] for row in block["scans"]}

    def of(self, name, path="", **query):
        return self.get(f"scans/{self.rows()[name]['id']}{path}", **query)

    def record(self, name, kind, value=None, reader="Ann", status=200, **more):
        entry = {"reader": reader, "kind": kind, "value": value, **more}
        reply = self.client.post(f"/token/api/scans/{self.rows()[name]['id']}/entries", json=entry, buffered=True)
        assert reply.status_code == status, reply.text
        return reply.json

    def tile(self, name, path):
        return np.asarray(Image.open(io.BytesIO(self.of(name, f"/{path}.jpg").data))).astype(int)


@pytest.fixture
def review():
    with ExitStack() as stack:

        def start(folder, **settings):
            under_review, access = ReviewFolder(ReviewSettings(folder, **settings)), Access(["lab.test:8443"], "token")
            return Page(stack.enter_context(review_application(under_review, access)))

        yield start


@pytest.fixture(scope="session")
def results(tmp_path_factory, biopsies, slides):
    folder = tmp_path_factory.mktemp("results")
    Triage(TriageModel(biopsies / "model")).run(sorted((biopsies / "volumes").iterdir())[:3], folder / "triage")
    Requesting(IhcModel(slides / "model")).run(sorted((slides / "slides").iterdir())[:3], folder / "ihc")
    return folder


@pytest.fixture
def triaged(results, tmp_path):
    return shutil.copytree(results / "triage", tmp_path / "results")


@pytest.fixture
def decided(results, tmp_path):
    return shutil.copytree(results / "ihc", tmp_path / "results")

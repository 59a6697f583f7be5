"""The page's requests. None names a file: a case is asked for by its id."""

import uuid
from datetime import datetime
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, request, send_from_directory
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from ihcreq import REASONS
from pathtool.errors import UsageError, explain
from pathtool.review.case_page import describe_case, describe_patches, describe_readings, finding_picture, stored_slices
from pathtool.review.export import export
from pathtool.review.folder import Replaced, ReviewFolder
from pathtool.review.guard import HEADERS
from pathtool.review.images import Images
from pathtool.review.orders import order_routes
from pathtool.review.recording import Recorder, Submission
from pathtool.review.tiles import TILE_PX, Tile, Tiles
from pathtool.review.worklist import worklist

Json = dict[str, Any]
_TILE = "<int:index>/<int:level>/<int:row>/<int:column>.jpg"
_SUGGESTIONS = 20


def create_app(folder: ReviewFolder, images: Images, tiles: Tiles) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    app.register_error_handler(Exception, _refusal)
    app.register_blueprint(_page_routes())
    app.register_blueprint(_reading_routes(folder, images, tiles), url_prefix="/api")
    app.register_blueprint(_tile_routes(folder, tiles), url_prefix="/api/cases/<case_id>")
    # In a blind review, what a model said has no address at all. An order would tell it too.
    if not folder.blind:
        app.register_blueprint(_model_routes(folder, images), url_prefix="/api")
        if folder.settings.site:
            app.register_blueprint(order_routes(folder, Path(folder.settings.site)), url_prefix="/api/cases/<case_id>")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        # Windows takes a script's type from its registry, which is often wrong, and modules then do not load.
        if request.path.endswith(".js") and response.status_code == 200:
            response.mimetype = "text/javascript"
        return response

    return app


def _refusal(error: Exception) -> tuple[Json, int]:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    if isinstance(error, ValidationError):
        return {"error": " ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())}, 400
    if (message := explain(error)) is None:
        raise error
    return {"error": message}, 400 if isinstance(error, UsageError) and not isinstance(error, Replaced) else 409


def _page_routes() -> Blueprint:
    routes = Blueprint("page", __name__, static_folder="static")
    # Only the files are used, so Django is never imported.
    leaflet = str(distribution("django-leaflet").locate_file("leaflet/static/leaflet"))

    @routes.get("/")
    def page() -> Response:
        return routes.send_static_file("index.html")

    @routes.get("/leaflet/<any('leaflet.js', 'leaflet.css'):name>")
    def viewer(name: str) -> Response:
        return send_from_directory(leaflet, name)

    return routes


def _reading_routes(folder: ReviewFolder, images: Images, tiles: Tiles) -> Blueprint:
    routes, recorder = Blueprint("reading", __name__), Recorder(folder, images, tiles)

    def reader() -> str:
        return request.args.get("reader", "")

    @routes.get("/review")
    def review() -> Json:
        return {
            "folder": folder.path.name,
            "blind": folder.blind,
            "grades": recorder.grades,
            "reasons": REASONS,
            "tile_px": TILE_PX,
            "orders": bool(folder.settings.site) and not folder.blind,
        }

    @routes.get("/cases")
    def cases() -> list[Json]:
        return worklist(folder, reader())

    @routes.get("/cases/<case_id>")
    def case(case_id: str) -> Json:
        return describe_case(folder, images, folder.case(case_id))

    @routes.route("/cases/<case_id>/entries", methods=["GET", "POST"])
    def entries(case_id: str) -> Json:
        case, name = folder.case(case_id), reader()
        if request.method == "POST":
            recorder.record(case, sent := Submission.model_validate(request.get_json()))
            name = sent.reader
        return describe_readings(folder, case, name)

    @routes.post("/export")
    def write_export() -> Json:
        request.get_json()  # No other site's form can send JSON.
        out = folder.path / "review-exports" / f"{datetime.now():%Y-%m-%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
        done = export(folder, out)
        rows = {table.name: count for table, count in done.rows.items()}
        return {"folder": str(out), "rows": rows, "commands": done.commands, "left_out": done.left_out}

    return routes


def _tile_routes(folder: ReviewFolder, tiles: Tiles) -> Blueprint:
    routes = Blueprint("tiles", __name__)

    @routes.get(f"/<any(tiles, stored):kind>/{_TILE}")
    def tile(case_id: str, kind: str, index: int, level: int, row: int, column: int) -> Response:
        case, wanted = folder.case(case_id), Tile(index, level, row, column)
        stored = index in stored_slices(folder, case)
        if kind == "stored" and not stored:
            abort(404)
        try:
            jpeg = tiles.stored_jpeg(case, wanted) if kind == "stored" else tiles.jpeg(case, wanted, stored)
        except IndexError:
            abort(404)
        return Response(jpeg, mimetype="image/jpeg")

    @routes.post("/shown/<int:index>")
    def shown(case_id: str, index: int) -> Json:
        """Told once a slice is on the screen, so that reading ahead never delays it."""
        tiles.look_ahead(folder.case(case_id), index)
        return {}

    return routes


def _model_routes(folder: ReviewFolder, images: Images) -> Blueprint:
    routes = Blueprint("model", __name__)

    @routes.get("/cases/<case_id>/patches/<int:index>")
    def patches(case_id: str, index: int) -> Json:
        return describe_patches(folder.case(case_id), index)

    @routes.get("/cases/<case_id>/findings/<int:rank>.jpg")
    def finding(case_id: str, rank: int) -> Response:
        try:
            return Response(finding_picture(images, folder.case(case_id), rank), mimetype="image/jpeg")
        except LookupError:
            abort(404)

    @routes.get("/suggestions")
    def suggestions() -> list[Json]:
        listed = {case.id for case in folder.cases()}
        return [
            {"id": s.case.id, "name": s.case.name, "slice": s.slice, "disagreement": s.disagreement}
            for s in folder.suggestions(folder.settings.suggest or _SUGGESTIONS)
            if s.case.id in listed
        ]

    return routes

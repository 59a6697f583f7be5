"""The page's requests. None names a file: a scan is asked for by its id."""

import uuid
from datetime import datetime
from importlib.metadata import distribution

from flask import Blueprint, Flask, Response, abort, jsonify, request, send_from_directory
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from ihcreq import REASONS
from pathtool.errors import UsageError, explain
from pathtool.review.export import export
from pathtool.review.findings import core_of, finding_picture, patch_values, proposed_foci
from pathtool.review.folder import Replaced, ReviewFolder
from pathtool.review.guard import HEADERS
from pathtool.review.images import Images
from pathtool.review.recording import Recorder, Submission
from pathtool.review.scan_page import describe_readings, describe_scan, stored_slices
from pathtool.review.tiles import TILE_PX, Tile, Tiles, whole_view
from pathtool.review.worklist import worklist

_TILE = "<int:index>/<int:level>/<int:row>/<int:column>.jpg"
_SUGGESTIONS = 20


def create_app(folder: ReviewFolder, images: Images, tiles: Tiles) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    app.register_error_handler(Exception, _refusal)
    app.register_blueprint(_page_routes())
    app.register_blueprint(_reading_routes(folder, images, tiles), url_prefix="/api")
    app.register_blueprint(_image_routes(folder, images, tiles), url_prefix="/api/scans/<scan_id>")
    # In a blind review, what a model said has no address at all. An order would tell it too.
    if not folder.blind:
        app.register_blueprint(_model_routes(folder, images), url_prefix="/api")
        if folder.laboratory:
            from pathtool.review.orders import order_routes  # Only a site needs its imports.

            app.register_blueprint(order_routes(folder, folder.laboratory, images), url_prefix="/api")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        # Windows takes a script's type from its registry, which is often wrong, and modules then do not load.
        if request.path.endswith(".js") and response.status_code == 200:
            response.mimetype = "text/javascript"
        return response

    return app


def _refusal(error: Exception) -> tuple[dict[str, str | None], int]:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 500
    if isinstance(error, ValidationError):
        told = (e.get("ctx", {}).get("error") or f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        return {"error": " ".join(f"{text}." for text in told)}, 400
    if (message := explain(error)) is None:
        raise error
    return {"error": message}, 400 if isinstance(error, UsageError) and not isinstance(error, Replaced) else 409


def _page_routes() -> Blueprint:
    routes = Blueprint("page", __name__, static_folder="static")
    leaflet = str(distribution("xstatic-leaflet").locate_file("xstatic/pkg/leaflet/data"))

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
    def review() -> Response:
        return jsonify(
            folder=folder.path.name,
            blind=folder.blind,
            grades=recorder.grades,
            reasons=REASONS,
            tile_px=TILE_PX,
            orders=bool(folder.laboratory) and not folder.blind,
        )

    @routes.get("/cases")
    def cases() -> Response:
        return jsonify(worklist(folder, reader()))

    @routes.get("/scans/<scan_id>")
    def scan(scan_id: str) -> Response:
        return jsonify(describe_scan(folder, images, folder.scan(scan_id)))

    @routes.route("/scans/<scan_id>/entries", methods=["GET", "POST"])
    def entries(scan_id: str) -> Response:
        scan, name = folder.scan(scan_id), reader()
        if request.method == "POST":
            recorder.record(scan, sent := Submission.model_validate(request.get_json()))
            name = sent.reader
        return jsonify(describe_readings(folder, scan, name))

    @routes.post("/export")
    def write_export() -> Response:
        request.get_json()  # No other site's form can send JSON.
        out = folder.path / "review-exports" / f"{datetime.now():%Y-%m-%d-%H%M%S}-{uuid.uuid4().hex[:4]}"
        done = export(folder, out)
        return jsonify(
            folder=str(out),
            rows={table.name: count for table, count in done.rows.items()},
            commands=list(done.commands.items()),
            conflicts=done.conflicts,
            left_out=done.left_out,
        )

    return routes


def _image_routes(folder: ReviewFolder, images: Images, tiles: Tiles) -> Blueprint:
    routes = Blueprint("images", __name__)

    @routes.get(f"/<any(tiles, stored):kind>/{_TILE}")
    def tile(scan_id: str, kind: str, index: int, level: int, row: int, column: int) -> Response:
        scan, wanted = folder.scan(scan_id), Tile(index, level, row, column)
        stored = index in stored_slices(folder, scan)
        if kind == "stored" and not stored:
            abort(404)
        try:
            jpeg = tiles.stored_jpeg(scan, wanted) if kind == "stored" else tiles.jpeg(scan, wanted, stored)
        except IndexError:
            abort(404)
        return Response(jpeg, mimetype="image/jpeg")

    @routes.get("/whole.jpg")
    def whole(scan_id: str) -> Response:
        """A slide with its foci, or a volume's first saved section. No content if there is neither."""
        scan = folder.scan(scan_id)
        if scan.is_slide and scan.result.input.fingerprint:
            outlines = [] if folder.blind else [focus.outline for focus in proposed_foci(scan)]
            return Response(whole_view(scan, images.unchanged_slide(scan), outlines), mimetype="image/jpeg")
        for index in stored_slices(folder, scan):
            return Response(whole_view(scan, images.slide(scan, scan.stored_section(index))), mimetype="image/jpeg")
        return Response(status=204)

    @routes.post("/shown/<int:index>")
    def shown(scan_id: str, index: int) -> Response:
        """Told once a slice is on the screen, so that reading ahead never delays it."""
        tiles.look_ahead(folder.scan(scan_id), index)
        return jsonify()

    return routes


def _model_routes(folder: ReviewFolder, images: Images) -> Blueprint:
    routes = Blueprint("model", __name__)

    @routes.get("/scans/<scan_id>/patches/<int:index>")
    def patches(scan_id: str, index: int) -> Response:
        return jsonify(patch_values(folder.scan(scan_id), index))

    @routes.get("/scans/<scan_id>/core")
    def core(scan_id: str) -> Response:
        return jsonify(core_of(folder.scan(scan_id)))

    @routes.get("/scans/<scan_id>/findings/<int:rank>.jpg")
    def finding(scan_id: str, rank: int) -> Response:
        try:
            return Response(finding_picture(images, folder.scan(scan_id), rank), mimetype="image/jpeg")
        except LookupError:
            abort(404)

    @routes.get("/suggestions")
    def suggestions() -> Response:
        listed, found = (
            {scan.id for scan in folder.scans()},
            folder.suggestions(folder.settings.suggest or _SUGGESTIONS),
        )
        return jsonify(
            [
                {"id": s.scan.id, "name": s.scan.name, "slice": s.slice, "disagreement": s.disagreement}
                for s in found
                if s.scan.id in listed
            ]
        )

    return routes

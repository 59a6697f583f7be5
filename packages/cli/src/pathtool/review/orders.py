"""A slide's IHC orders, which a named reader may release or cancel."""

from pathlib import Path
from typing import Annotated, Any, Literal

from flask import Blueprint, request
from pydantic import Field

from pathtool.errors import UsageError
from pathtool.review.folder import ReviewFolder
from pathtool.review.recording import Signed

_SHOWN = ("id", "patient", "case", "block", "panel", "level", "state", "reason", "releasable", "cancellable")


class Instruction(Signed):
    order: str
    action: Literal["release", "cancel"]
    reason: Annotated[str, Field(max_length=500)] = ""


def order_routes(folder: ReviewFolder, site: Path) -> Blueprint:
    from pathtool.site.desk import OrderDesk  # Most reviews have no site, and need not wait for this.

    routes, desk = Blueprint("orders", __name__), OrderDesk(site)
    if desk.results.resolve() != folder.path:
        raise UsageError(f"{site}: keeps its results in {desk.results}, not in {folder.path}. Review that folder.")

    def of_case(case_id: str) -> list[dict[str, Any]]:
        name = folder.case(case_id).name
        return [{key: order[key] for key in _SHOWN} for order in desk.orders() if order["result"] == name]

    @routes.route("/orders", methods=["GET", "POST"])
    def orders(case_id: str) -> list[dict[str, Any]]:
        if request.method == "POST":
            sent = Instruction.model_validate(request.get_json())
            if sent.order not in [order["id"] for order in of_case(case_id)]:
                raise UsageError(f"This slide has no order {sent.order}.")
            if sent.action == "release":
                desk.release(sent.order, by=sent.reader)
            else:
                desk.cancel(sent.order, by=sent.reader, reason=sent.reason)
        return of_case(case_id)

    return routes

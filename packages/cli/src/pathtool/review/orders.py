"""The queue of IHC orders, and what a named reader may do to one."""

from collections.abc import Sequence
from typing import Annotated, Literal

from flask import Blueprint, request
from pydantic import Field

from pathio import PathioError
from pathtool.errors import PathtoolError, UsageError, worded
from pathtool.records import Json
from pathtool.review.folder import ReviewFolder
from pathtool.review.images import Images
from pathtool.review.laboratory import Laboratory
from pathtool.review.recording import Signed
from pathtool.review.scans import Scan
from pathtool.site.shown import ShownOrder


class Instruction(Signed):
    order: str
    action: Literal["release", "cancel", "arrived", "not_arrived"]
    reason: Annotated[str, Field(max_length=500)] = ""
    unseen: bool = False
    """The reader has been warned that the evidence cannot be shown, and releases the order all the same."""


def order_routes(folder: ReviewFolder, laboratory: Laboratory, images: Images) -> Blueprint:
    routes, desk = Blueprint("orders", __name__), laboratory.desk

    def with_evidence(orders: Sequence[ShownOrder]) -> list[Json]:
        """`evidence` is the id of the scan that the order rests on."""
        scans = folder.named(order.result for order in orders)
        return [dict(o) | {"evidence": scans[o.result].id if o.result in scans else None} for o in orders]

    def release(scan: Scan, sent: Instruction) -> None:
        try:
            images.extent(scan)
        except (PathtoolError, PathioError) as error:
            if not sent.unseen:
                raise UsageError(f"Not released, since its evidence cannot be shown. {worded(error)}") from error
        desk.release(sent.order, sent.reader, result=scan.name)

    @routes.get("/orders")
    def queue() -> list[Json]:
        return with_evidence(laboratory.queue())

    @routes.route("/scans/<scan_id>/orders", methods=["GET", "POST"])
    def orders(scan_id: str) -> list[Json]:
        scan = folder.scan(scan_id)
        if request.method == "POST":
            sent = Instruction.model_validate(request.get_json())
            if sent.order not in [order.id for order in laboratory.orders_of(scan)]:
                raise UsageError(f"This slide's block has no order {sent.order}.")
            if sent.action == "release":
                release(scan, sent)
            elif sent.action == "cancel":
                desk.cancel(sent.order, sent.reader, sent.reason)
            else:
                desk.resolve(sent.order, sent.reader, arrived=sent.action == "arrived")
        return with_evidence(laboratory.orders_of(scan))

    return routes

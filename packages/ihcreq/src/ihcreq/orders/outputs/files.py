"""Outputs that are files: HL7 messages dropped in a folder, and a CSV worklist."""

import csv
import io
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ihcreq.orders.outputs.interface import Output, Place
from ihcreq.orders.outputs.oml import Hl7Output
from ihcreq.orders.records import Draft, Message, Reply, iso_time

_COLUMNS = ["order", "status", "time", "patient", "case", "block", "level", "slide", "panel", "score", "released_by"]


class _Silent(Output):
    @property
    def answers(self) -> bool:
        return False


class FileDrop(Hl7Output, _Silent):
    kind: Literal["drop"] = "drop"
    folder: Place

    @property
    def address(self) -> str:
        return self.folder.as_uri()

    def send(self, message: Message) -> Reply:
        return _publish(self.folder / f"{message.id}.hl7", message.body)


class Worklist(_Silent):
    """A row for each order, which a cancellation replaces."""

    kind: Literal["worklist"] = "worklist"
    file: Place

    @property
    def address(self) -> str:
        return self.file.as_uri()

    @property
    def repeats_are_safe(self) -> bool:
        return True

    def compose(self, draft: Draft) -> bytes:
        order, who = draft.order, draft.order.finding.identity
        at = iso_time(draft.at)
        cells = [order.id, "CANCELLED" if draft.cancel else "ordered", at, who.patient, who.case, who.block, who.level]
        cells += [who.slide, order.panel, f"{order.finding.score:.4f}", order.released_by or ""]
        # A spreadsheet would run a cell that starts like a formula.
        return _csv([[f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) else cell for cell in cells]])

    def send(self, message: Message) -> Reply:
        try:
            rows = _rows(self.file.read_bytes()) if self.file.exists() else [_COLUMNS]
        except (OSError, UnicodeDecodeError, csv.Error) as error:
            return Reply("not_delivered", f"the worklist cannot be read ({error}).")
        if not rows or rows[0][: len(_COLUMNS)] != _COLUMNS:
            return Reply("not_delivered", "the file has other columns than a worklist. Move it away.")
        kept = [row for row in rows if row[:1] != [message.order_id]]
        return _publish(self.file, _csv(kept) + message.body)


def _rows(content: bytes) -> list[list[str]]:
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def _csv(rows: list[list[str]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


def _publish(path: Path, content: bytes) -> Reply:
    """The folder is never made: if it is missing, its mount may be."""
    draft = path.with_name(f".{path.stem}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        return Reply("not_delivered", f"{path.parent} cannot be written to ({error.strerror}).")
    try:
        draft.replace(path)
    except OSError as error:
        # On a network share, a rename can take effect and still report an error.
        return Reply("not_delivered" if os.access(draft, os.F_OK) else "unknown", f"{path}: {error.strerror}.")
    with suppress(OSError):  # Not every system can flush a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return Reply("sent")

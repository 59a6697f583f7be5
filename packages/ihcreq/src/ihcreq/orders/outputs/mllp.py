"""HL7 over MLLP: a connection for each message."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Literal, Self

from pydantic import Field, model_validator

from ihcreq.orders.outputs.interface import MAX_REPLY_BYTES
from ihcreq.orders.outputs.oml import Hl7Output, read_acknowledgement
from ihcreq.orders.outputs.tls import Certificates
from ihcreq.orders.records import Message, Reply

START, END = b"\x0b", b"\x1c\r"


class Mllp(Hl7Output, Certificates):
    kind: Literal["mllp"] = "mllp"
    host: str = Field(min_length=1)
    port: int = Field(ge=1, le=65535)
    tls: bool = False
    timeout_seconds: float = Field(default=30, gt=0, le=600)

    @model_validator(mode="after")
    def _certificates_are_used(self) -> Self:
        if self.has_certificates and not self.tls:
            raise ValueError("certificates are given, so set tls = true")
        return self

    @property
    def address(self) -> str:
        return f"mllp://{self.host}:{self.port}"

    def send(self, message: Message) -> Reply:
        with ExitStack() as stack:
            try:
                line = stack.enter_context(socket.create_connection((self.host, self.port), self.timeout_seconds))
                if self.tls:
                    line = stack.enter_context(self.context().wrap_socket(line, server_hostname=self.host))
            except (OSError, UnicodeError) as error:
                return Reply("not_delivered", f"no connection ({error}).")
            reply = None
            try:
                deadline = time.monotonic() + self.timeout_seconds
                line.sendall(START + message.body + END)
                for frame in _frames(line, deadline):
                    found, is_last = read_acknowledgement(frame, message)
                    if is_last:
                        return found
                    # After a receipt, or a reply to something else, the answer may still come.
                    reply = reply if reply and reply.outcome == "sent" else found
            except OSError as error:
                return reply or Reply("unknown", f"no reply ({error}).")
            return reply or Reply("unknown", "the connection ended before a whole reply.")


def _frames(line: socket.socket, deadline: float) -> Iterator[bytes]:
    pending, received = b"", 0
    while received < MAX_REPLY_BYTES:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        line.settimeout(left)
        if not (piece := line.recv(65536)):
            return
        received += len(piece)
        *whole, pending = (pending + piece).split(END)
        yield from (frame.rpartition(START)[2] for frame in whole)

"""One request to a FHIR server. http.client follows no redirect or proxy, and tells no connection from no reply."""

import json
import re
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from ihcreq.orders.outputs.interface import MAX_REPLY_BYTES

Resource = dict[str, Any]
"""Another system's JSON, which is handed back with all that we do not know of."""


class NotSent(Exception):
    """Nothing that could change the server has left."""


@dataclass(frozen=True)
class Answer:
    status: int
    reason: str
    headers: HTTPMessage
    body: bytes

    @property
    def said(self) -> str:
        return f"HTTP {self.status} {self.reason}."

    @property
    def is_silent(self) -> bool:
        """It has no body, or only an outcome with no error in it."""
        issues = (self.resource("OperationOutcome") or {}).get("issue")
        return not self.body or (bool(issues) and not re.search('"severity": "(error|fatal)"', json.dumps(issues)))

    def resource(self, kind: str) -> Resource | None:
        with suppress(ValueError, RecursionError):
            # In FHIR 1.50 is not 1.5, so a decimal is kept as its text, between marks that no string may hold.
            found = json.loads(self.body, parse_float=lambda text: f"\0{text}\0")
            return found if isinstance(found, dict) and found.get("resourceType") == kind else None
        return None


def exchange(
    method: str,
    url: str,
    resource: Resource | None,
    headers: dict[str, str],
    tls: ssl.SSLContext | None,
    seconds: float,
) -> Answer:
    """`seconds` bounds the connection, and then the request with its whole reply, however slowly that drips."""
    parts = urlsplit(url)
    line = (
        HTTPSConnection(parts.netloc, timeout=seconds, context=tls)
        if tls
        else HTTPConnection(parts.netloc, timeout=seconds)
    )
    body = (
        re.sub(r'"\\u0000([-+.\deE]+)\\u0000"', r"\1", json.dumps(resource, ensure_ascii=False)).encode()
        if resource
        else None
    )
    with closing(line):
        try:
            line.connect()
        except (OSError, UnicodeError) as error:
            raise NotSent(f"no connection ({error}).") from error
        deadline, timer = time.monotonic() + seconds, threading.Timer(seconds, _hang_up, [line.sock])
        timer.start()
        try:
            line.request(method, f"{parts.path}?{parts.query}".rstrip("?"), body, headers)
            with line.getresponse() as response:
                answer = Answer(response.status, response.reason, response.headers, response.read(MAX_REPLY_BYTES))
        finally:
            timer.cancel()
    if time.monotonic() >= deadline:
        raise TimeoutError("timed out")
    return answer


def _hang_up(line: socket.socket) -> None:
    with suppress(OSError):
        socket.socket.shutdown(line, socket.SHUT_RDWR)  # Beneath TLS, whose state the reading thread is using.

"""Who may ask. Any page in the reader's browser can send requests to loopback, so that alone protects nothing."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Response

from pathtool.errors import UsageError

_HOST = re.compile(r"([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d{1,5})?")
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    proxy_hosts: Sequence[str] = ()
    """Names under which a reverse proxy offers the page, each with its port unless that is the default."""
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    """The first part of every path. A cookie would also be sent to every other port of the machine."""

    def __post_init__(self) -> None:
        for host in self.proxy_hosts:
            if not _HOST.fullmatch(host.lower()):
                raise UsageError(f"--proxy-host takes a name such as review.example.org or lab-pc:8443, not {host}.")

    def refusal(self, host: str, origin: str | None, token: str) -> str | None:
        proxies = [name.lower() for name in self.proxy_hosts]
        # A tunnel may end at any port, and a proxy may drop the port.
        if _name(host) not in (*_LOOPBACK, *map(_name, proxies)):
            return "This host name is not allowed. Behind a reverse proxy, start pathtool review with --proxy-host."
        own = [f"{scheme}://{name}" for name in (host, *proxies) for scheme in ("http", "https")]
        if origin is not None and origin.lower() not in own:
            return "Requests from other sites are refused. Behind a reverse proxy, give its name with --proxy-host."
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return "Open the whole address that pathtool review printed. It is new each time that the command starts."
        return None


def guarded(application: WSGIApplication, access: Access) -> WSGIApplication:
    """The application under `/<token>/`, and nothing else."""

    def answer(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        token, slash, path = environ.get("PATH_INFO", "").removeprefix("/").partition("/")
        if why := access.refusal(environ.get("HTTP_HOST", "").lower(), environ.get("HTTP_ORIGIN"), token):
            return Response(why, 403, HEADERS)(environ, start)
        if not slash:
            return Response("", 307, HEADERS | {"Location": f"{token}/"})(environ, start)
        return application(environ | {"SCRIPT_NAME": f"/{token}", "PATH_INFO": f"/{path}"}, start)

    return answer


def _name(host: str) -> str | None:
    return found[1] if (found := _HOST.fullmatch(host)) else None

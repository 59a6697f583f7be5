"""`pathtool review`: the page, served on loopback."""

import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from wsgiref.types import WSGIApplication

from waitress.server import create_server

from pathtool.errors import UsageError
from pathtool.review.folder import ReviewFolder
from pathtool.review.guard import Access, guarded
from pathtool.review.images import Images
from pathtool.review.routes import create_app
from pathtool.review.tiles import Tiles


@contextmanager
def review_application(folder: ReviewFolder, access: Access) -> Iterator[WSGIApplication]:
    with closing(Images()) as images, closing(Tiles(images)) as tiles:
        yield guarded(create_app(folder, images, tiles), access)


def serve(folder: ReviewFolder, access: Access, port: int, ready: Callable[[int], None]) -> None:
    """Answer until interrupted. Port 0 is any free one; `ready` is told which."""
    # A view asks for more tiles than there are threads, which is no cause for a warning.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with review_application(folder, access) as application:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise UsageError(f"Port {port} cannot be used ({error.strerror}). Give another --port.") from error
        with listener:
            server = create_server(application, sockets=[listener], threads=12, max_request_body_size=2 << 20)
            ready(listener.getsockname()[1])
            server.run()

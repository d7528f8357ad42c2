"""Opening a port, and running an app on it under uvicorn."""

import signal
import socket
import sys
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from morphscan.errors import MorphscanError
from morphscan.service.access import Access, Guard
from morphscan.service.connections import DrainRefused, HeaderDeadline
from morphscan.service.request_log import RequestLog


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Return a listening socket and its URL. Port 0 takes a free one. Raises `MorphscanError` if it cannot be had."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise MorphscanError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another with --port."
        ) from None
    # Without it, each small answer on a kept connection would wait for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = f"[{host}]" if ":" in host else host
    return listener, f"http://{name}:{listener.getsockname()[1]}"


def run(
    app: ASGIApp, access: Access, listener: socket.socket, log: Callable[[dict[str, Any]], None] | None = None
) -> None:
    """Serve until SIGTERM or Ctrl-C. Requests in hand are then finished.

    Args:
        app: The routes.
        access: Who may call them.
        listener: From `listen`.
        log: Takes each request's log line, if there is to be a log. It must not block.
    """
    guarded = DrainRefused(Guard(app, access))
    config = uvicorn.Config(
        RequestLog(guarded, log) if log else guarded,
        http=HeaderDeadline,
        ws="none",
        lifespan="off",
        log_level="warning",
        server_header=False,
    )
    # uvicorn raises the signal again when it has finished. By default, that would skip the caller's tidying up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    uvicorn.Server(config).run([listener])

"""Listening."""

import socket

import uvicorn

from morphscan.display import say
from morphscan.errors import MorphscanError
from morphscan.screening.screener import Screener, Ticket
from morphscan.service.access import Access
from morphscan.service.app import create_app
from morphscan.service.capacity import Capacity


def run(ticket: Ticket, access: Access, capacity: Capacity, workers: int, host: str, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests in hand."""
    Screener(
        ticket.folder.reference, ticket.device
    )  # A missing extra or device is one line here, not a worker's trace.
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise MorphscanError(f"Cannot listen on {host} port {port}: {error.strerror}.") from None
    # Without it, each small answer on a kept connection would wait for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
    config = uvicorn.Config(create_app(ticket, access, capacity, workers), log_level="warning", server_header=False)
    uvicorn.Server(config).run([listener])

"""Two things that uvicorn leaves undone: closing a connection that stalls, and hearing out a refused upload."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from morphscan.service.upload import UPLOAD_SECONDS

# Headers fit in a packet or two, so this allows for several lost ones.
HEADER_SECONDS = 10.0
# A refused caller that sends nothing for this long is not going to send the rest.
_SILENCE_SECONDS = 5


class HeaderDeadline(H11Protocol):
    """Closes a connection that takes over `HEADER_SECONDS` to send a request's headers, however it trickles them."""

    _header_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        """Start the first request's deadline."""
        super().connection_made(transport)
        self._restart_timer()

    def on_response_complete(self) -> None:
        """Start the next request's deadline."""
        super().on_response_complete()
        self._restart_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        """Drop the timer, which would keep the connection's buffers alive."""
        super().connection_lost(exc)
        if self._header_timer:
            self._header_timer.cancel()

    def _restart_timer(self) -> None:
        if self._header_timer:
            self._header_timer.cancel()
        self._header_timer = self.loop.call_later(HEADER_SECONDS, self._close_unless_answering)

    def _close_unless_answering(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


@dataclass(frozen=True)
class DrainRefused:
    """Middleware that sends a refusal at once, but reads and discards the rest of the upload before it hangs up.

    `urllib`, among others, reads no answer until it has sent everything. It would get a reset in place of a 413.
    """

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body_ended = False
        refused = False

        async def watched_receive() -> Message:
            nonlocal body_ended
            message = await receive()
            body_ended = not message.get("more_body", False)
            return message

        async def send_then_drain(message: Message) -> None:
            nonlocal refused
            if message["type"] == "http.response.start":
                refused = message["status"] >= 400
            elif refused and not body_ended and not message.get("more_body", False):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(UPLOAD_SECONDS):
                        while not body_ended:
                            await asyncio.wait_for(watched_receive(), _SILENCE_SECONDS)
                message = {"type": "http.response.body"}
            await send(message)

        await self.app(scope, watched_receive, send_then_drain)

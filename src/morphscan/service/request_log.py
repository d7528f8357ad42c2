"""One JSON line for each request. It holds no file name, no caller's id, no address and no pixel."""

import re
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# UUIDs, trace ids and base64 fit. Anything else is replaced, since it is echoed in a header.
_REQUEST_ID = re.compile(r"[A-Za-z0-9._:=+/;-]{1,128}")


@dataclass(frozen=True)
class RequestLog:
    """Middleware that gives each request an id, echoes it as `X-Request-ID`, and logs the request as it is answered.

    A route adds the decision and the reason by setting them on `request.state`.
    """

    app: ASGIApp
    log: Callable[[dict[str, Any]], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else uuid.uuid4().hex
        state = scope.setdefault("state", {})

        async def send_and_log(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
                line = {
                    "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                    "request_id": request_id,
                    "method": scope["method"],
                    # The route's pattern, not the path that was asked for: a caller may have put a name in that.
                    "route": getattr(scope.get("route"), "path", None),
                    "status": message["status"],
                    "seconds": round(time.perf_counter() - start, 4),
                    "decision": state.get("decision"),
                    "reason": state.get("reason"),
                }
                self.log(line)
            await send(message)

        await self.app(scope, receive, send_and_log)

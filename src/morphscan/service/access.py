"""Who may call: the key, the Host and the Origin."""

import hmac
import ipaddress
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from morphscan.errors import MorphscanError

KEY_VARIABLE = "MORPHSCAN_API_KEY"
# A random key of this length cannot be guessed over a network.
_SHORTEST_KEY = 16
_NEEDS_KEY = ("/v1/", "/metrics")
# Load balancers call these under names of their own, and they tell nothing about any photo.
_PROBES = ("/healthz", "/readyz")
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


@dataclass(frozen=True)
class Access:
    """The API key, if callers need one, and the host names that are allowed besides loopback's."""

    key: str | None = None
    hosts: frozenset[str] = frozenset()

    @classmethod
    def from_environment(cls, host: str, hosts: list[str]) -> "Access":
        """Return the rules for a service that listens on `host`, and also answers to the names in `hosts`.

        Raises:
            MorphscanError: The key in `MORPHSCAN_API_KEY` is weak, or is missing though the service leaves loopback.
        """
        # A Host is compared without its port, so a name that is given with one would never match.
        names = frozenset(name if _address(name) else _host_name(name) for name in hosts)
        key = os.environ.get(KEY_VARIABLE, "").strip() or None
        if key is None and not all(map(_is_loopback, [host, *names])):
            raise MorphscanError(f"Serving beyond loopback needs an API key. Set {KEY_VARIABLE} to a long secret.")
        if key and not (len(key) >= _SHORTEST_KEY and key.isascii()):
            raise MorphscanError(f"{KEY_VARIABLE} must be at least {_SHORTEST_KEY} ASCII characters.")
        return cls(key, names | {host.lower()})

    def refusal(self, path: str, headers: Headers) -> JSONResponse | None:
        """Return the answer that turns away a request for `path` with these headers, or None to let it in."""
        if path in _PROBES:
            return None
        host = headers.get("host", "").lower()
        name = _host_name(host)
        # A web site can point its own name at this machine, but it cannot make a browser send a bare address.
        if not (_is_loopback(name) or name in self.hosts or (self.key and _address(name))):
            return _refuse(403, "This host name is not allowed. Start the service with --allow-host NAME.")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return _refuse(403, "Other web sites may not call this service.")
        if self.key and path.startswith(_NEEDS_KEY):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self.key.encode()):
                return _refuse(401, "Send the API key as 'Authorization: Bearer KEY'.", {"WWW-Authenticate": "Bearer"})
        return None


@dataclass(frozen=True)
class Guard:
    """Middleware that applies `Access` before any of the body is read."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *Headers(_HEADERS).raw]
            await send(message)

        refusal = self.access.refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)


def _host_name(host: str) -> str:
    """The name in `name` or `name:port`, in lower case; empty if there is none."""
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"

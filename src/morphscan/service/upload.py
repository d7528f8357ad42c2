"""Reading a form into memory. Starlette's own form parser would spool a large photo to disk."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from fastapi import HTTPException, Request
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

from morphscan.photos.limits import MAX_BYTES
from morphscan.service.capacity import Capacity
from morphscan.service.schema import MOST_ID_BYTES

# Enough for the largest upload at 14 Mbit/s. A slower caller would hold a place in the queue for too long.
UPLOAD_SECONDS = 60
# Room for the form's own headers and boundaries.
_FORM_OVERHEAD = 65_536
# No route takes more than three fields. The rest is room to name a wrong one.
_MOST_PARTS = 16
_ADVICE = "Send multipart/form-data with one file in the field 'photo'."

# Its warnings quote the bytes that it did not expect.
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Upload:
    """One field of a form: its file name, if it has one, and its content."""

    name: str | None
    data: bytearray


Form = dict[str, Upload]


@dataclass
class _Part:
    """`header` and `value` gather the header line in hand, which may arrive in pieces."""

    header: bytearray = field(default_factory=bytearray)
    value: bytearray = field(default_factory=bytearray)
    data: bytearray = field(default_factory=bytearray)
    disposition: dict[bytes, bytes] = field(default_factory=dict)

    def end_header(self) -> None:
        if self.header.lower() == b"content-disposition":
            self.disposition = parse_options_header(bytes(self.value))[1]
        self.header.clear()
        self.value.clear()


@asynccontextmanager
async def admitted_form(
    request: Request, capacity: Capacity, required: Collection[str], optional: Collection[str]
) -> AsyncIterator[Form]:
    """Read a multipart form, and hold its place in the queue until the block ends.

    Args:
        request: A request whose body has not been read.
        capacity: The queue.
        required: The fields that the form must have, once each.
        optional: The fields that it may have, once each.

    Raises:
        HTTPException: The queue is full, or the body is too large, too slow, or not such a form.
    """
    known = [*required, *optional]
    for name in known:
        if name in request.query_params:
            raise HTTPException(422, f"Send '{name}' as a field of the form, not in the URL.")
    with capacity.admit() as claim:
        parts = await _read_parts(request, min(MAX_BYTES + _FORM_OVERHEAD, capacity.most_bytes), claim)
        form: Form = {}
        for part in parts:
            name = part.disposition.get(b"name", b"").decode(errors="replace")
            if name not in known:
                raise HTTPException(422, f"The field {name[:40]!r} is unknown. The fields are: {', '.join(known)}.")
            if name in form:
                raise HTTPException(400, f"The field '{name}' was sent twice. Send one request for each photo.")
            form[name] = Upload(part.disposition.get(b"filename", b"").decode(errors="replace") or None, part.data)
        if any(name not in form for name in required):
            raise HTTPException(400, _ADVICE)
        yield form


def caller_id(form: Form) -> str | None:
    """Return the form's `id` unchanged, or None. Raises a 422 if it is not a short text."""
    if "id" not in form:
        return None
    if len(form["id"].data) > MOST_ID_BYTES:
        raise HTTPException(422, f"The field 'id' is over {MOST_ID_BYTES} bytes.")
    try:
        return form["id"].data.decode()
    except UnicodeDecodeError:
        raise HTTPException(422, "The field 'id' is not UTF-8 text.") from None


async def _read_parts(request: Request, limit: int, claim: Callable[[int], None]) -> list[_Part]:
    kind, options = parse_options_header(request.headers.get("content-type", ""))
    if kind.lower() != b"multipart/form-data" or not options.get(b"boundary"):
        raise HTTPException(415, _ADVICE)
    too_large = HTTPException(413, f"The upload is over {limit // 10**6} MB. Send a smaller copy.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    parts: list[_Part] = []
    ended = asyncio.Event()
    received = 0
    try:
        parser = _parser(options[b"boundary"], parts, ended.set)
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                received += len(chunk)
                if received > limit:
                    raise too_large
                claim(len(chunk))
                parser.write(chunk)
    except TimeoutError:
        raise HTTPException(408, f"The upload took over {UPLOAD_SECONDS} seconds.") from None
    except (ValueError, ClientDisconnect):  # python-multipart's errors are all ValueErrors.
        raise HTTPException(400, f"The body is malformed. {_ADVICE}") from None
    if not ended.is_set():
        raise HTTPException(400, f"The body is cut short. {_ADVICE}")
    return parts


def _parser(boundary: bytes, parts: list[_Part], on_end: Callable[[], None]) -> MultipartParser:
    def begin() -> None:
        if len(parts) == _MOST_PARTS:
            raise ValueError("too many parts")
        parts.append(_Part())

    return MultipartParser(
        boundary,
        {
            "on_part_begin": begin,
            "on_header_field": lambda data, start, end: parts[-1].header.extend(data[start:end]),
            "on_header_value": lambda data, start, end: parts[-1].value.extend(data[start:end]),
            "on_header_end": lambda: parts[-1].end_header(),
            "on_part_data": lambda data, start, end: parts[-1].data.extend(data[start:end]),
            "on_end": on_end,
        },
    )

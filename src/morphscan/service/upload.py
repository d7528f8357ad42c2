"""Reading the `photo` field into memory. Starlette's own form parser would spool a large one to disk."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from fastapi import HTTPException, Request
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

_SECONDS = 60
_MOST_PARTS = 16
_ADVICE = "Send multipart/form-data with one file in the field 'photo'."

# Its warnings quote the bytes that it did not expect.
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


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


async def read_photo(request: Request, limit: int, claim: Callable[[int], None]) -> tuple[str | None, bytearray]:
    """The file's name and bytes."""
    kind, options = parse_options_header(request.headers.get("content-type", ""))
    if kind.lower() != b"multipart/form-data" or not options.get(b"boundary"):
        raise HTTPException(415, _ADVICE)
    too_large = HTTPException(413, f"The upload is over {limit // 10**6} MB. Send a smaller copy.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    parts: list[_Part] = []
    ended: list[bool] = []
    received = 0
    try:
        parser = _parser(options[b"boundary"], parts, lambda: ended.append(True))
        async with asyncio.timeout(_SECONDS):
            async for chunk in request.stream():
                received += len(chunk)
                if received > limit:
                    raise too_large
                claim(len(chunk))
                parser.write(chunk)
        photos = [part for part in parts if part.disposition.get(b"name") == b"photo"]
    except TimeoutError:
        raise HTTPException(408, f"The upload took over {_SECONDS} seconds.") from None
    except (ValueError, ClientDisconnect):
        raise HTTPException(400, f"The body is malformed. {_ADVICE}") from None
    if not ended or len(photos) != 1:
        raise HTTPException(400, _ADVICE if ended else f"The body is cut short. {_ADVICE}")
    return photos[0].disposition.get(b"filename", b"").decode(errors="replace") or None, photos[0].data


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

"""What one file may hold, which keeps a worker under 1.5 GB, and the refusal of one that holds too little."""

from io import BytesIO

from morphscan.errors import NotAssessed

# An uncompressed A4 scan in colour at 550 dpi fits.
MAX_BYTES = 100_000_000
# A phone's 108-megapixel photo fits. The limit is for all of a file's pages together.
MAX_PIXELS = 120_000_000
# Each page without a face costs a full search, which takes seconds.
MAX_PAGES = 8


def check_bytes(size: int) -> None:
    """Raise `NotAssessed` if a file of `size` bytes is over the limit."""
    if size > MAX_BYTES:
        raise NotAssessed("too_large", f"The file is over {MAX_BYTES // 10**6} MB. Send a smaller copy.")


def check_pages(count: int, limit: int = MAX_PAGES) -> None:
    """Raise `NotAssessed` if `count` pages or frames are over the limit."""
    if count > limit:
        raise NotAssessed("too_large", f"The file has over {limit} pages or frames. Send the photo alone.")


def check_pixels(count: int, limit: int = MAX_PIXELS) -> None:
    """Raise `NotAssessed` if `count` pixels are over the limit, which is lower for some formats."""
    if count > limit:
        raise too_many_pixels(limit)


def too_many_pixels(limit: int = MAX_PIXELS) -> NotAssessed:
    """The refusal of a picture of over `limit` pixels."""
    advice = "Send a smaller copy." if limit == MAX_PIXELS else "Send a smaller copy, or a JPEG."
    return NotAssessed("too_large", f"The picture is over {limit // 10**6} megapixels. {advice}")


def damaged() -> NotAssessed:
    """The refusal of a file whose format is known and whose content is broken."""
    return NotAssessed("unreadable", "The file is damaged or cut short. Get a fresh copy.")


class WholeFile(BytesIO):
    """Fails a read past its end. Pillow would fill in the rest, if the host program set `LOAD_TRUNCATED_IMAGES`."""

    def read(self, size: int | None = -1) -> bytes:
        if self.tell() >= len(self.getvalue()):
            raise OSError("the file is cut short")
        return super().read(size)

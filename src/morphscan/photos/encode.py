"""Pixels back to bytes, in memory."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from PIL import Image

# Of a JPEG for the screen: its own blocks do not show, and so cannot be taken for faults of the photo.
_SCREEN_QUALITY = 90


def encode(image: Image.Image, format: str, **options: Any) -> bytes:
    """Return `image` as a file in one of Pillow's formats. `options` and the errors are those of `Image.save`."""
    file = BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def data_url(image: Image.Image, format: str) -> str:
    """Return a URL that holds `image` itself, for a web page. `format` is `jpeg` or `png`."""
    file = encode(image, format, quality=_SCREEN_QUALITY)
    return f"data:image/{format};base64,{b64encode(file).decode()}"

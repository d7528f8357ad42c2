"""Pixels back to bytes, in memory."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from PIL import Image


def encode(image: Image.Image, format: str, **options: Any) -> bytes:
    file = BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def data_url(image: Image.Image, format: str) -> str:
    return f"data:image/{format};base64,{b64encode(encode(image, format, quality=90)).decode()}"

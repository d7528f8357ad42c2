"""The one resize. Detectors read fine texture, so every path must scale pixels in the same way."""

from PIL import Image


def resize(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2.0)


def rescale(image: Image.Image, factor: float) -> Image.Image:
    return resize(image, (max(1, round(image.width * factor)), max(1, round(image.height * factor))))

"""What happens to a photo on its way to a passport. Training and the evaluation protocols share these."""

import math
from io import BytesIO
from typing import Any

import cv2
import numpy as np
from PIL import Image

from morphscan.faces.crop import eye_frame
from morphscan.faces.locate import Portrait
from morphscan.photos.encode import encode
from morphscan.photos.resize import rescale, resize
from morphscan.synthesis.masks import face_mask, mix

PASSPORT_SIZE = (413, 531)
PASSPORT_EYE_DISTANCE = 110
CHIP_BYTES = 15_000
CHIP_BYTES_PER_PIXEL = CHIP_BYTES / (PASSPORT_SIZE[0] * PASSPORT_SIZE[1])


def jpeg(image: Image.Image, **options: Any) -> Image.Image:
    """Save and reopen, with Pillow's options: `quality`, or `qtables` and `subsampling`."""
    return _reopen(encode(image, "JPEG", **options))


def jpeg_within(image: Image.Image, size: float) -> Image.Image:
    """The best JPEG of at most `size` bytes."""
    low, high = 5, 95
    while low < high:
        quality = (low + high + 1) // 2
        low, high = (quality, high) if len(encode(image, "JPEG", quality=quality)) <= size else (low, quality - 1)
    return jpeg(image, quality=low)


def jpeg2000_within(image: Image.Image, size: float) -> Image.Image:
    ratio = 3 * image.width * image.height / size
    return _reopen(encode(image, "JPEG2000", quality_layers=[ratio], irreversible=True, mct=1))


def blur(image: Image.Image, sigma: float) -> Image.Image:
    return Image.fromarray(cv2.GaussianBlur(np.asarray(image), (0, 0), sigma))


def sharpen(image: Image.Image, sigma: float, amount: float) -> Image.Image:
    """An unsharp mask; an amount of 1 is 100%."""
    return Image.fromarray(cv2.addWeighted(np.asarray(image), 1 + amount, np.asarray(blur(image, sigma)), -amount, 0))


def grain(image: Image.Image, sigma: float, rng: np.random.Generator) -> Image.Image:
    """Grey Gaussian noise, in levels of 255."""
    noise = sigma * rng.standard_normal(image.size[::-1], np.float32)
    return Image.fromarray(cv2.add(np.asarray(image), cv2.merge([noise] * 3), dtype=cv2.CV_8U))


def retone(image: Image.Image, gamma: float, black: float, whites: np.ndarray, saturation: float) -> Image.Image:
    """Another exposure and white balance; `black` and the three `whites` are shares of full scale."""
    curves = black + np.linspace(0, 1, 256)[:, None] ** gamma * (whites - black)
    pixels = cv2.LUT(np.asarray(image), (255 * curves).round().clip(0, 255).astype(np.uint8)[:, None])
    colours = saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114])
    return Image.fromarray(cv2.transform(pixels, colours))


def smooth_skin(portrait: Portrait, strength: float) -> Image.Image:
    """A beauty filter: it evens differences of up to about `strength` levels, and spares edges."""
    pixels = np.asarray(portrait.image)
    smooth = cv2.bilateralFilter(pixels, 7, strength, portrait.eye_distance / 30)
    return Image.fromarray(mix(smooth, pixels, face_mask(portrait.points, portrait.image.size)))


def security_lines(image: Image.Image, unit: float, rng: np.random.Generator) -> Image.Image:
    """One or two families of faint wavy lines, as ID cards print over a photo. Lengths are multiples of `unit`."""
    y, x = np.indices(image.size[::-1], np.float32) / np.float32(unit)
    ink = np.zeros_like(x)
    for _ in range(rng.integers(1, 3)):
        angle, spacing = rng.uniform(0, math.pi), rng.uniform(6, 30)
        across, along = x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
        across += rng.uniform(0, 12) * np.sin(along / rng.uniform(10, 40))
        from_line = np.abs(across % spacing - spacing / 2)
        ink = np.maximum(ink, (rng.uniform(0.8, 1.6) - from_line).clip(0, 1))
    pixels = np.asarray(image)
    colour = np.full_like(pixels, rng.integers(30, 255, 3))
    return Image.fromarray(mix(colour, pixels, ink * rng.uniform(0.05, 0.3)))


def print_scan(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A photo print and a flatbed scan: narrower tones, dot spread, paper grain, optics, and a JPEG."""
    whites = rng.uniform(0.92, 0.98) + rng.uniform(-0.02, 0.02, 3)
    printed = retone(image, rng.uniform(0.9, 1.2), rng.uniform(0.02, 0.08), whites, rng.uniform(0.8, 1.05))
    paper = grain(blur(printed, rng.uniform(0.5, 0.9)), rng.uniform(3, 7), rng)
    scanned = resize(rescale(blur(paper, rng.uniform(0.4, 0.7)), rng.uniform(0.8, 1.0)), image.size)
    return jpeg(grain(sharpen(scanned, 1.2, rng.uniform(0.2, 0.8)), rng.uniform(0.5, 2), rng), quality=90)


def passport_framed(portrait: Portrait) -> Image.Image:
    """413 x 531 pixels with 110 between the eyes. Where the photo does not reach, its edge is repeated."""
    scaled = portrait.trimmed(7).scaled(PASSPORT_EYE_DISTANCE)
    centre = eye_frame(scaled.points, 1, 0.2)
    width, height = PASSPORT_SIZE
    columns = np.arange(width) + round(centre.x - width / 2)
    rows = np.arange(height) + round(centre.y - height / 2)
    return Image.fromarray(np.asarray(scaled.image).take(rows, 0, mode="clip").take(columns, 1, mode="clip"))


def _reopen(data: bytes) -> Image.Image:
    return Image.open(BytesIO(data)).convert("RGB")

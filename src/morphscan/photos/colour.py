"""Any Pillow mode to 8-bit sRGB."""

from contextlib import suppress
from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms, ImageFilter

from morphscan.errors import NotAssessed

# A HEIF file may name its colours by the codes of ITU-T H.273, with no profile: BT.2020 and Display P3, as x and y.
_WIDE_PRIMARIES = {9: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046)), 12: ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06))}
_SRGB_PRIMARIES = ((0.64, 0.33), (0.3, 0.6), (0.15, 0.06))
_WHITE = (0.3127, 0.329)
_HDR_CURVES = (16, 18)


def to_srgb(image: Image.Image) -> Image.Image:
    profile, codes = image.info.get("icc_profile"), image.info.get("nclx_profile", {})
    if codes.get("transfer_characteristics") in _HDR_CURVES:
        raise NotAssessed("unreadable", "This is an HDR picture (PQ or HLG). Export it as an ordinary JPEG or PNG.")
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise NotAssessed("unreadable", "32-bit samples have no fixed white. Save the photo with 8 or 16 bits.")
    opacity = None
    if image.has_transparency_data:
        grey = image.mode in ("L", "LA")
        image = image.convert("RGBA")
        opacity = image.getchannel("A")
        image = image.convert("L" if grey else "RGB")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if profile:
        image = _apply_profile(image, profile)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if not profile and codes.get("color_primaries") in _WIDE_PRIMARIES:
        image = image.filter(_narrowing(codes["color_primaries"]))
    if opacity is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), opacity)
    return image


def _apply_profile(image: Image.Image, data: bytes) -> Image.Image:
    # Like a browser, we show the plain values when a profile is broken or is for another colour space.
    with suppress(ImageCms.PyCMSError, OSError):
        profile = ImageCms.ImageCmsProfile(BytesIO(data))
        # sRGB to sRGB would only add rounding, and with it a change of score.
        if not ImageCms.getProfileDescription(profile).startswith("sRGB"):
            return ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    return image


@cache
def _narrowing(code: int) -> ImageFilter.Color3DLUT:
    """From wider primaries to sRGB's, with sRGB's curve on both sides."""
    levels = np.linspace(0, 1, 52)
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    colours = np.stack(np.meshgrid(linear, linear, linear, indexing="ij")[::-1], -1)
    matrix = np.linalg.solve(_to_xyz(_SRGB_PRIMARIES), _to_xyz(_WIDE_PRIMARIES[code]))
    return ImageFilter.Color3DLUT(len(levels), np.interp(colours @ matrix.T, linear, levels).astype(np.float32))


def _to_xyz(primaries: tuple[tuple[float, float], ...]) -> np.ndarray:
    *columns, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*primaries, _WHITE))
    axes = np.column_stack(columns)
    return axes * np.linalg.solve(axes, white)

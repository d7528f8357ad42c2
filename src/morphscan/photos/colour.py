"""Any Pillow mode and colour encoding to 8-bit sRGB."""

import re
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, ImageCms, ImageFilter

from morphscan.errors import NotAssessed

# The x and y of white, red, green and blue, in the order of a PNG's cHRM chunk.
Primaries = tuple[float, ...]
_SRGB_PRIMARIES = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
# Rounded forms of sRGB's own primaries stay within this.
_PRIMARIES_TOLERANCE = 0.005

# HEIF, AVIF and PNG files may name their colours by the codes of ITU-T H.273, with no profile.
_CODED_PRIMARIES = {
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # DCI-P3
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),  # Display P3
}
_CODED_GAMMAS = {5: 1 / 2.8, 8: 1.0}
_HDR_CODES = (16, 18)  # PQ and HLG
# An ICC profile says that it is HDR by those codes in a `cicp` tag, or else by its name.
_HDR_TAG = re.compile(rb"cicp\0\0\0\0.[\x10\x12]", re.DOTALL)
_HDR_NAME = re.compile(r"(?<![A-Za-z])(PQ|HLG)(?![A-Za-z])|ST.?2084")

# Programs write a gamma of 1/2.2, or near it, for what is really sRGB's curve.
_SRGB_GAMMAS = (0.43, 0.48)
# Beyond these a gamma is a fault in the file, such as a value stored without its scale.
_CREDIBLE_GAMMAS = (0.1, 3.0)
# Makers' versions of the sRGB profile move a colour by less than this on average, in levels of 255.
_SRGB_TOLERANCE = 1.0
# Where a profile's header names its colour space.
_COLOUR_SPACE = slice(16, 20)
# From XYZ to the eye's cone responses, in which one white is adapted to another.
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
# Every fifth level, so that the table's points are whole levels.
_TABLE_SIZE = 52


def to_srgb(image: Image.Image) -> Image.Image:
    """The picture as 8-bit sRGB on white, which may be `image` itself. Raises `NotAssessed` for HDR and 32 bits."""
    info = image.info
    profile = info.get("icc_profile")
    if info.get("nclx_profile", {}).get("transfer_characteristics") in _HDR_CODES or (profile and _is_hdr(profile)):
        raise NotAssessed("unreadable", "This is an HDR picture (PQ or HLG). Export it as an ordinary JPEG or PNG.")
    if image.mode in ("I", "F"):
        raise NotAssessed(
            "unreadable", "32-bit and signed samples have no fixed white. Save the photo with 8 or 16 bits."
        )
    opacity = None
    if image.mode.startswith("I;16"):
        samples, curve = np.asarray(image), gamma_curve(info, 2**16)
        image = Image.fromarray((samples >> 8).astype(np.uint8) if curve is None else curve[samples])
    else:
        image, opacity = _without_opacity(image)
        if (curve := gamma_curve(info, 2**8)) is not None:
            image = image.point(curve.tolist() * len(image.getbands()))
    if profile:
        image = _apply_profile(image, profile)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if primaries := _other_primaries(info):
        image = image.filter(_primaries_table(primaries))
    if opacity is not None:
        image.paste("white", mask=opacity.point(lambda level: 255 - level))
    return image


def gamma_curve(info: dict[Any, Any], levels: int) -> np.ndarray | None:
    """A table from each of `levels` stored values to sRGB's 8 bits, if a picture's `info` names another gamma."""
    if info.get("icc_profile") or info.get("curve_applied"):
        return None
    if "nclx_profile" in info:
        gamma = _CODED_GAMMAS.get(info["nclx_profile"].get("transfer_characteristics"))
    else:
        gamma = None if "srgb" in info else info.get("gamma")
    if not isinstance(gamma, float) or _within(gamma, _SRGB_GAMMAS) or not _within(gamma, _CREDIBLE_GAMMAS):
        return None
    light = np.linspace(0, 1, levels) ** (1 / gamma)
    return (255 * _srgb_from_light(light)).round().astype(np.uint8)


def _within(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] <= value <= bounds[1]


def _without_opacity(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The colours in a mode that profiles apply to, and the opacity if there is one."""
    if not image.has_transparency_data:
        colours = image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")
        return colours, None
    grey = image.mode in ("L", "LA")
    if image.mode != "RGBA":
        image = image.convert("RGBA")
    return image.convert("L" if grey else "RGB"), image.getchannel("A")


def _apply_profile(image: Image.Image, profile: bytes) -> Image.Image:
    # Like a browser, we show the plain values when a profile is broken or is for another colour space.
    with suppress(ImageCms.PyCMSError, OSError):
        # sRGB to sRGB would only add rounding, and with it a change of score.
        if not _is_srgb(profile):
            return _converted(image, profile)
    return image


def _converted(image: Image.Image, profile: bytes) -> Image.Image:
    source, target = ImageCms.ImageCmsProfile(BytesIO(profile)), ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(image, source, target, outputMode="RGB") or image


def _profile_name(profile: bytes) -> str:
    try:
        return ImageCms.getProfileDescription(ImageCms.ImageCmsProfile(BytesIO(profile)))
    except (ImageCms.PyCMSError, OSError):
        return ""


@lru_cache(maxsize=4)
def _is_hdr(profile: bytes) -> bool:
    return bool(_HDR_TAG.search(profile) or _HDR_NAME.search(_profile_name(profile)))


@lru_cache(maxsize=4)
def _is_srgb(profile: bytes) -> bool:
    """Whether a profile is named sRGB and also acts as it. "sRGB linear", for one, does not."""
    if not _profile_name(profile).startswith("sRGB"):
        return False
    is_grey = profile[_COLOUR_SPACE] == b"GRAY"
    levels = np.arange(0, 256, 17, dtype=np.uint8)
    colours = levels[None] if is_grey else np.stack(np.meshgrid(levels, levels, levels), -1).reshape(1, -1, 3)
    probe = Image.fromarray(colours)
    change = np.asarray(_converted(probe, profile), float) - np.asarray(probe.convert("RGB"))
    return bool(np.abs(change).mean() < _SRGB_TOLERANCE)


def _other_primaries(info: dict[Any, Any]) -> Primaries | None:
    if info.get("icc_profile"):
        return None
    if "nclx_profile" in info:
        return _CODED_PRIMARIES.get(info["nclx_profile"].get("color_primaries"))
    stated = None if "srgb" in info else info.get("chromaticity")
    if not isinstance(stated, tuple) or not all(0 < value < 1 for value in stated):
        return None
    return None if np.allclose(stated, _SRGB_PRIMARIES, rtol=0, atol=_PRIMARIES_TOLERANCE) else stated


@lru_cache(maxsize=4)
def _primaries_table(primaries: Primaries) -> ImageFilter.Color3DLUT:
    """From other primaries to sRGB's, with sRGB's curve on both sides."""
    levels = np.linspace(0, 1, _TABLE_SIZE)
    light = _light_from_srgb(levels)
    blue, green, red = np.meshgrid(light, light, light, indexing="ij")  # In Pillow's tables, red changes fastest.
    colours = np.stack([red, green, blue], -1)
    matrix = np.linalg.solve(_to_cones(_SRGB_PRIMARIES), _to_cones(primaries))
    return ImageFilter.Color3DLUT(_TABLE_SIZE, np.interp(colours @ matrix.T, light, levels).astype(np.float32))


def _light_from_srgb(levels: np.ndarray) -> np.ndarray:
    """sRGB's curve (IEC 61966-2-1), with both sides from 0 to 1."""
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def _srgb_from_light(light: np.ndarray) -> np.ndarray:
    """The inverse of `_light_from_srgb`."""
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _to_cones(primaries: Primaries) -> np.ndarray:
    """The matrix from linear RGB to Bradford's cone responses, scaled so that the encoding's own white is (1, 1, 1)."""
    white, *columns = (np.array([x, y, 1 - x - y]) / y for x, y in np.reshape(primaries, (4, 2)))
    axes = np.column_stack(columns)
    to_xyz = axes * np.linalg.solve(axes, white)
    return _BRADFORD @ to_xyz / (_BRADFORD @ white)[:, None]

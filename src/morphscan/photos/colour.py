"""Any Pillow mode to 8-bit sRGB."""

from contextlib import suppress
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

from morphscan.errors import NotAssessed


def to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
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

"""Pictures of a result's heat map, coloured by its decision.

Single places of a genuine photo often score above the thresholds, so the heat map is not coloured by its values alone.
A photo is tinted only if it was flagged, in the colour of its decision, and only where its evidence is strongest.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from morphscan.faces.crop import Frame, cut
from morphscan.photos.resize import resize
from morphscan.screening.result import Result

Colour = tuple[int, int, int]
Size = tuple[int, int]

# Green, amber and red. The green is for the caption only: a photo decided bona_fide has no tint.
COLOURS: dict[str, Colour] = {"bona_fide": (23, 105, 58), "review": (255, 190, 0), "morph": (220, 20, 45)}
# At most this share of the crop is tinted. It is about a quarter of the face, which leaves the rest to compare with.
TINTED_SHARE = 0.08
# Opacities out of 255. Pores and lashes still show through the strongest tint; the outline shows on any skin.
FAINTEST, STRONGEST, OUTLINE = 25, 100, 220
# The longest side in pixels of a whole photo for the screen, and of a face.
PREVIEW_SIDE = 1024
FACE_SIDE = 512

_PAPER, _INK, _NO_PHOTO = (255, 255, 255), (30, 35, 45), (225, 228, 233)
_MARGIN, _LINE_HEIGHT, _CAPTION_HEIGHT = 16, 24, 136
_LEGEND_BAR = (160, 16)
_OUTLINE_WIDTH = 0.003  # Of the crop's width.


@dataclass(frozen=True)
class Tint:
    """What to colour: the places of `heatmap` above `low`, more strongly up to `high`."""

    heatmap: np.ndarray
    low: float
    high: float
    colour: Colour


def choose_tint(result: Result) -> Tint | None:
    """Which places of a result's heat map to colour, or None if there are none. `explanation` says why.

    A photo that only its reference flagged has none: its own hottest places are no more than a genuine photo's.
    """
    if result.heatmap is None or result.decision not in ("review", "morph") or not _flagged_alone(result):
        return None
    strongest_places = float(np.quantile(result.heatmap, 1 - TINTED_SHARE))
    low = max(strongest_places, _review_threshold(result))
    high = float(result.heatmap.max())
    if high <= low:
        return None
    return Tint(result.heatmap, low, high, COLOURS[result.decision])


def preview(image: Image.Image) -> Image.Image:
    """The whole photo, reduced to at most `PREVIEW_SIDE` pixels."""
    return resize(image, _preview_size(image.size))


def photo_layer(result: Result, photo_size: Size) -> Image.Image:
    """A transparent picture to lay over `preview`, for an upright photo of `photo_size` pixels.

    It is wholly clear if the result has no tint. Raises `ValueError` if the photo was not assessed.
    """
    size = _preview_size(photo_size)
    reduction = np.divide(size, photo_size)
    return _layer(choose_tint(result), _frame(result).matrix * reduction[:, None], size)


def face(image: Image.Image, result: Result, side: int = FACE_SIDE) -> Image.Image:
    """The crop that was assessed, upright and untinted, `side` pixels along its longer side.

    `image` is the upright photo that the result speaks of. Raises `ValueError` if it was not assessed.
    """
    frame = _frame(result)
    size = _face_size(frame, side)
    crop = resize(Image.fromarray(cut(image, frame, side)), size)
    # `cut` repeats the photo's edge where the crop overhangs it. Those streaks would look like faults of the photo.
    corners = frame.to_unit(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * image.size) * size
    inside = Image.new("1", size)
    ImageDraw.Draw(inside).polygon(corners.ravel().tolist(), fill=1)
    return Image.composite(crop, Image.new("RGB", size, _NO_PHOTO), inside)


def face_layer(result: Result, side: int = FACE_SIDE) -> Image.Image:
    """A transparent picture to lay over `face`. Raises `ValueError` if the photo was not assessed."""
    width, height = _face_size(_frame(result), side)
    return _layer(choose_tint(result), np.array([[width, 0, 0], [0, height, 0]], float), (width, height))


def explanation(result: Result) -> str:
    """One sentence that says what the tint means, or why there is none."""
    if result.decision == "not_assessed":
        return "Nothing is marked: the photo was not assessed."
    if result.decision == "bona_fide":
        return "Nothing is marked: the photo was not flagged."
    if not _flagged_alone(result):
        return "Nothing is marked: the photo alone would pass. The comparison with the reference flagged it."
    if choose_tint(result) is None:
        return "Nothing is marked: the evidence is spread over the face, and no place stands out."
    return "Marked: the places that look most blended. They show where to look, and are not proof."


def picture(image: Image.Image, result: Result) -> Image.Image:
    """The picture to save: the face beside its tinted copy, above the decision, the score and a legend.

    `image` is the upright photo that the result speaks of. Raises `ValueError` if it was not assessed.
    """
    plain = face(image, result)
    layer = face_layer(result)
    sheet = Image.new("RGB", (2 * FACE_SIDE + 3 * _MARGIN, FACE_SIDE + _CAPTION_HEIGHT), _PAPER)
    left = _MARGIN + (FACE_SIDE - plain.width) // 2
    right = left + FACE_SIDE + _MARGIN
    sheet.paste(plain, (left, _MARGIN))
    sheet.paste(plain, (right, _MARGIN))
    sheet.paste(layer, (right, _MARGIN), mask=layer)
    _write_caption(sheet, result, top=FACE_SIDE + 2 * _MARGIN)
    return sheet


def _review_threshold(result: Result) -> float:
    """The threshold for a photo alone. The heat map is on that scale, with or without a reference."""
    return (result.photo_thresholds or result.thresholds)["review"]


def _flagged_alone(result: Result) -> bool:
    score = result.score if result.photo_score is None else result.photo_score
    return score is not None and score >= _review_threshold(result)


def _frame(result: Result) -> Frame:
    if result.frame is None:
        raise ValueError("A photo that was not assessed has no heat map.")
    return result.frame


def _preview_size(size: Size) -> Size:
    factor = min(1, PREVIEW_SIDE / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _face_size(frame: Frame, side: int) -> Size:
    factor = side / max(frame.width, frame.height)
    return round(frame.width * factor), round(frame.height * factor)


def _layer(tint: Tint | None, placement: np.ndarray, size: Size) -> Image.Image:
    """Draw the tint on a clear picture. `placement` is the affine map from the crop's unit square to that picture."""
    if tint is None:
        return Image.new("RGBA", size)
    rows, columns = tint.heatmap.shape
    axes = placement[:, :2] / [columns, rows]
    # OpenCV counts from the centre of the first pixel, where frames count from its corner.
    origin = placement[:, 2] + axes.sum(axis=1) / 2 - 0.5
    heat = cv2.warpAffine(tint.heatmap.astype(np.float32), np.column_stack([axes, origin]), size)

    marked = heat > tint.low
    opacity = np.zeros(heat.shape, np.uint8)
    opacity[marked] = np.interp(heat[marked], [tint.low, tint.high], [FAINTEST, STRONGEST])
    outlines, _ = cv2.findContours(marked.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    crop_width = np.linalg.norm(placement[:, 0])
    thickness = max(1, round(crop_width * _OUTLINE_WIDTH))
    cv2.drawContours(opacity, outlines, -1, (OUTLINE,), thickness, cv2.LINE_AA)

    layer = Image.new("RGBA", size, tint.colour)
    layer.putalpha(Image.fromarray(opacity))
    return layer


def _write_caption(sheet: Image.Image, result: Result, top: int) -> None:
    """Only our own words and numbers are written, so Pillow's built-in font has every letter."""
    draw = ImageDraw.Draw(sheet)
    large, small = ImageFont.load_default(24), ImageFont.load_default(16)
    draw.rectangle((_MARGIN, top, _MARGIN + 8, sheet.height - _MARGIN), fill=COLOURS[result.decision])
    left = _MARGIN + 20
    draw.text((left, top), f"{result.decision}, score {result.score:.3f}", _INK, large)

    scores = f"Thresholds: review {result.thresholds['review']:.3f}, morph {result.thresholds['morph']:.3f}."
    if result.comparison:
        scores += (
            f"   Distance from the reference {result.comparison['distance']:.3f}."
            f" The photo alone scores {result.photo_score:.3f} (review {_review_threshold(result):.3f})."
        )
    for line, text in enumerate([scores, explanation(result)]):
        draw.text((left, top + 32 + line * _LINE_HEIGHT), text, _INK, small)

    if tint := choose_tint(result):
        bar_width, bar_height = _LEGEND_BAR
        bar_left, bar_top = sheet.width - _MARGIN - bar_width - 44, top + 4
        opacity = np.tile(np.linspace(FAINTEST, STRONGEST, bar_width).astype(np.uint8), (bar_height, 1))
        bar = (bar_left, bar_top, bar_left + bar_width, bar_top + bar_height)
        sheet.paste(tint.colour, bar, mask=Image.fromarray(opacity))
        draw.rectangle(bar, outline=tint.colour)
        middle = bar_top + bar_height / 2
        draw.text((bar_left - 8, middle), f"Score of a marked place: {tint.low:.2f}", _INK, small, anchor="rm")
        draw.text((bar_left + bar_width + 8, middle), f"{tint.high:.2f}", _INK, small, anchor="lm")

"""What the page's viewer draws: a case's pictures, and where the eyes are on them. This runs in a worker."""

import hashlib
from base64 import b64encode
from typing import Literal, TypedDict

import numpy as np
from PIL import Image

from morphscan.errors import NotAssessed
from morphscan.faces.locate import Portrait
from morphscan.faces.points import EYES
from morphscan.photos.decode import decode
from morphscan.photos.encode import data_url, encode
from morphscan.photos.resize import rescale
from morphscan.screening.checking import check_case
from morphscan.screening.measure import Case
from morphscan.screening.model_reference import ModelReference, load_model
from morphscan.screening.picture import explanation, face_layer
from morphscan.screening.result import Result, ResultDict

# The square around the face that is sent pixel for pixel, in eye distances: the head, with its hair and neck.
_DETAIL_EYE_DISTANCES = 5
# Bounds on that square in pixels. An ordinary photo is sent whole, and a huge one within the time limit.
_DETAIL_SIDES = (2048, 4096)
# The rest of the picture is only there to show where the face is.
_OVERVIEW_SIDE = 1600
# With no face, the examiner searches the whole picture. An A4 page at 300 dpi is not reduced.
_FACELESS_SIDE = 4096


class Layer(TypedDict):
    """An image as a data URL. `matrix` maps its unit square to the picture's pixels, in SVG's order."""

    kind: Literal["overview", "detail", "heat"]
    url: str
    matrix: list[float]


class Picture(TypedDict):
    """A decoded photo. `eyes` are its two irises as (x, y), or None if it has no one main face."""

    width: int
    height: int
    eyes: list[list[float]] | None
    layers: list[Layer]
    sha256: str


class View(TypedDict, total=False):
    """`legend` explains the heat map, and `notices` what could not be shown. `result` is of a fresh comparison."""

    photo: Picture
    reference: Picture
    legend: str
    notices: list[str]
    result: ResultDict


def build_view(model: ModelReference, photo: bytes, reference: bytes | None, screen: bool = True) -> View:
    """Decode a case's files, find their faces, and draw the photo's heat map.

    Args:
        model: Finds the faces and gives the heat map. If it has a matcher, the two faces are compared too.
        photo: The photo's file.
        reference: The reference's file, or None.
        screen: False for the pictures alone, with no heat map and no comparison.

    Returns:
        The view. A file that cannot be decoded is left out, with a notice.
    """
    view = View(notices=[])
    faces: dict[str, Portrait] = {}
    files: dict[Literal["photo", "reference"], bytes | None] = {"photo": photo, "reference": reference}
    for role, data in files.items():
        if data is None:
            continue
        try:
            view[role], face = _picture(model, data)
        except NotAssessed as refusal:
            view["notices"].append(f"The {role} cannot be shown. {refusal.message}")
            continue
        if face:
            faces[role] = face
        elif reference is not None:
            view["notices"].append(f"No one face was found on the {role}, so the two are not lined up.")
    if screen and "photo" in faces:
        compared = faces.get("reference") if model.matcher else None
        result = check_case(model, Case(faces["photo"], compared))
        # A stored result may have been flagged by a comparison that cannot be repeated here.
        passes_alone = result.decision == "bona_fide" and not compared
        view["legend"] = "Nothing is marked: the photo alone would pass." if passes_alone else explanation(result)
        view["photo"]["layers"] += _heat_layers(result)
        if compared:
            view["result"] = result.to_dict()
    return view


def _picture(model: ModelReference, data: bytes) -> tuple[Picture, Portrait | None]:
    pages = decode(data)
    try:
        face = load_model(model).locator(pages)
    except NotAssessed:
        face = None
    image = face.image if face else pages[0]
    picture = Picture(
        width=image.width,
        height=image.height,
        eyes=face.points[EYES].tolist() if face else None,
        layers=_face_layers(face) if face else [_overview(image, _FACELESS_SIDE)],
        sha256=hashlib.sha256(data).hexdigest(),
    )
    return picture, face


def _face_layers(face: Portrait) -> list[Layer]:
    size = np.array(face.image.size)
    side = np.clip(_DETAIL_EYE_DISTANCES * face.eye_distance, *_DETAIL_SIDES)
    sides = np.minimum(side, size).astype(int)
    corner = np.clip(face.points.mean(axis=0) - sides / 2, 0, size - sides).astype(int)
    (left, top), (width, height) = corner.tolist(), sides.tolist()
    region = face.image.crop((left, top, left + width, top + height))
    # PNG, since JPEG's artefacts could pass for a morph's.
    detail = Layer(kind="detail", url=_png_url(region), matrix=[width, 0, 0, height, left, top])
    if region.size == face.image.size:
        return [detail]
    return [_overview(face.image, _OVERVIEW_SIDE), detail]


def _overview(image: Image.Image, longest_side: int) -> Layer:
    reduced = rescale(image, min(1, longest_side / max(image.size)))
    return Layer(kind="overview", url=data_url(reduced, "jpeg"), matrix=[image.width, 0, 0, image.height, 0, 0])


def _heat_layers(result: Result) -> list[Layer]:
    if result.frame is None:
        return []
    tint = face_layer(result)
    if tint.getbbox() is None:
        return []
    return [Layer(kind="heat", url=_png_url(tint), matrix=result.frame.matrix.T.ravel().tolist())]


def _png_url(image: Image.Image) -> str:
    """At the quickest compression, since the examiner is waiting."""
    return "data:image/png;base64," + b64encode(encode(image, "png", compress_level=1)).decode()

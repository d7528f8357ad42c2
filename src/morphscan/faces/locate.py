"""Choosing the one face that a photo is about."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from morphscan.errors import NotAssessed
from morphscan.faces.crop import Box, Crop, Frame, cut
from morphscan.faces.finder import Finder, find_faces
from morphscan.faces.landmarks import LandmarkNetwork, place_landmarks
from morphscan.faces.points import MIRRORED, eye_distance
from morphscan.photos.resize import rescale

# A second face of at least this share of the first one's width might be the applicant's.
SIMILAR_SIZE = 0.62
# A finder's box is about 2.4 eye distances wide. This widens it to what the landmark network sees.
_BOX_TO_LANDMARK_FRAME = 1.35


@dataclass(frozen=True)
class Portrait:
    """A photo with its main face. `note` tells of anything else in it that a person should know."""

    image: Image.Image
    points: np.ndarray
    box: Box
    note: str | None = None

    @property
    def eye_distance(self) -> float:
        return eye_distance(self.points)

    def crop(self, crop: Crop) -> np.ndarray:
        return cut(self.image, crop.frame(self.points, self.box), crop.size)

    def moved(self, image: Image.Image, factor: float | np.ndarray = 1, shift: float | np.ndarray = 0) -> "Portrait":
        """The same face on another image, at `factor * place + shift`."""
        left, top, right, bottom = (np.reshape(self.box, (2, 2)) * factor + shift).ravel().tolist()
        return Portrait(image, self.points * factor + shift, (left, top, right, bottom), self.note)

    def scaled(self, eye_distance: float) -> "Portrait":
        image = rescale(self.image, eye_distance / self.eye_distance)
        return self.moved(image, np.divide(image.size, self.image.size))

    def at_most(self, eye_distance: float) -> "Portrait":
        return self.scaled(eye_distance) if self.eye_distance > eye_distance else self

    def mirrored(self) -> "Portrait":
        width = self.image.width
        left, top, right, bottom = self.box
        points = self.points[MIRRORED] * [-1, 1] + [width, 0]
        return Portrait(ImageOps.mirror(self.image), points, (width - right, top, width - left, bottom), self.note)

    def trimmed(self, width: float) -> "Portrait":
        """Only the head: a square `width` eye distances wide, where the photo reaches that far."""
        centre, reach = self.points.mean(axis=0), width * self.eye_distance / 2
        return self.within(centre - reach, centre + reach)

    def within(self, low: np.ndarray, high: np.ndarray) -> "Portrait":
        """The part of the photo between two corners."""
        left, top = np.clip(low, 0, np.array(self.image.size) - 1).astype(int).tolist()
        right, bottom = np.clip(high, (left + 1, top + 1), self.image.size).astype(int).tolist()
        return self.moved(self.image.crop((left, top, right, bottom)), shift=-np.array([left, top]))


@dataclass(frozen=True)
class Locator:
    """Finds a photo's face and its landmarks.

    With `quick`, both work on roughly resized copies. That is as accurate, but moves the landmarks by a fraction of a
    pixel, and so the score. A model therefore keeps the choice with which its thresholds were set.
    """

    finder: Finder
    landmarks: LandmarkNetwork
    quick: bool = False

    def __call__(self, pages: list[Image.Image]) -> Portrait:
        """Raises `NotAssessed` unless the pages hold one main face between them."""
        searched = [(number, page, find_faces(self.finder, page, self.quick)) for number, page in enumerate(pages, 1)]
        with_faces = [page for page in searched if page[2]]
        if not with_faces:
            raise NotAssessed("no_face", "No face was found. Send a frontal photo of the whole head.")
        if len(with_faces) > 1:
            raise NotAssessed(
                "several_faces", "Several pages or pictures in the file show a face. Send each photo alone."
            )
        number, image, (main, *others) = with_faces[0]
        if any(other.size >= SIMILAR_SIZE * main.size for other in others):
            raise NotAssessed("several_faces", "The photo shows several faces. Crop it to one person.")
        notes = ["A much smaller second face, such as a ghost portrait, was not assessed."] if others else []
        if "note" in image.info:
            notes.append(image.info["note"])
        elif len(pages) > 1:
            notes.append(f"Page {number} of {len(pages)} was assessed; no face was found on the others.")
        left, top, right, bottom = main.box
        side = _BOX_TO_LANDMARK_FRAME * main.size
        start = Frame((left + right) / 2, (top + bottom) / 2, side, side, main.turns * math.pi / 2)
        points = place_landmarks(self.landmarks, image, start, self.quick)
        return Portrait(image, points, main.box, " ".join(notes) or None)

"""Telling copies of one photo, even resized or saved again, from different photos."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from morphscan.faces.crop import cut, eye_frame
from morphscan.faces.locate import Portrait

# The whole face, as a small square: its side in pixels, then its width and its drop below the eyes, in eye distances.
_SIZE, _WIDTH, _DROP = 48, 2.6, 0.3
# A fingerprint keeps this many cosine waves each way. Finer ones change when a photo is resized or saved again.
_SIDE = 12
# Fingerprints this near are of one photo. Resized and compressed copies lie within about 0.13 of their original.
_SAME = 0.16
# Near fingerprints are sought by their broadest waves alone, since a search tree is slow in many dimensions.
_SEARCHED = 16


def fingerprint(portrait: Portrait) -> np.ndarray:
    """The face's coarse pattern of light and dark, as a unit vector with the broadest waves first."""
    grey = Image.fromarray(cut(portrait.image, eye_frame(portrait.points, _WIDTH, _DROP), _SIZE)).convert("L")
    waves = cv2.dct(np.asarray(grey, float))[:_SIDE, :_SIDE].ravel()
    frequencies = np.add.outer(range(_SIDE), range(_SIDE)).ravel()
    broadest_first = np.argsort(frequencies, kind="stable")
    vector = waves[broadest_first[1:]]  # The first is only the mean brightness.
    return (vector / max(float(np.linalg.norm(vector)), 1e-9)).astype(np.float32)


def first_copies(fingerprints: np.ndarray) -> list[int]:
    """Return the indices of the photos that repeat no earlier one, given each photo's `fingerprint`."""
    if not len(fingerprints):
        return []
    tree = KDTree(fingerprints[:, :_SEARCHED])
    repeated = np.zeros(len(fingerprints), bool)
    firsts = []
    for index, vector in enumerate(fingerprints):
        if not repeated[index]:
            firsts.append(index)
            near = np.array(tree.query_ball_point(vector[:_SEARCHED], _SAME))
            repeated[near[np.linalg.norm(fingerprints[near] - vector, axis=1) <= _SAME]] = True
    return firsts


def one_per_person(people: Sequence[str], fingerprints: np.ndarray) -> list[int]:
    """Choose the photos that may count as independent in the bound on false alarms.

    Args:
        people: Who each photo shows. Where that is not known, give each photo a name of its own.
        fingerprints: Each photo's `fingerprint`.

    Returns:
        The index of each person's first photo that repeats no earlier one. Scores play no part, as the bound requires.
    """
    firsts: dict[str, int] = {}
    for index in first_copies(fingerprints):
        firsts.setdefault(people[index], index)
    return list(firsts.values())

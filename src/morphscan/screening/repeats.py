"""Telling copies of one photo, even resized or saved again, from different photos."""

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.spatial import KDTree

from morphscan.faces.crop import cut, eye_frame
from morphscan.faces.locate import Portrait

_SIDE = 12
_SAME = 0.16


def fingerprint(portrait: Portrait) -> np.ndarray:
    """The face's coarse pattern of light and dark, as a unit vector with the broadest waves first."""
    grey = Image.fromarray(cut(portrait.image, eye_frame(portrait.points, 2.6, 0.3), 48)).convert("L")
    waves = dctn(np.asarray(grey, float), norm="ortho")[:_SIDE, :_SIDE].ravel()
    breadth = np.add.outer(range(_SIDE), range(_SIDE)).ravel()
    vector = waves[np.argsort(breadth, kind="stable")[1:]]
    return (vector / max(float(np.linalg.norm(vector)), 1e-9)).astype(np.float32)


def first_copies(fingerprints: np.ndarray) -> list[int]:
    """The indices of the photos that repeat no earlier one."""
    tree = KDTree(fingerprints[:, :16])
    repeated = np.zeros(len(fingerprints), bool)
    firsts = []
    for index, vector in enumerate(fingerprints):
        if not repeated[index]:
            firsts.append(index)
            near = np.array(tree.query_ball_point(vector[:16], _SAME))
            repeated[near[np.linalg.norm(fingerprints[near] - vector, axis=1) <= _SAME]] = True
    return firsts

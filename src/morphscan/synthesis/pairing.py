"""Choosing look-alikes, as a forger would."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from morphscan.faces.crop import cut, eye_frame
from morphscan.faces.locate import Portrait

# Look-alikes are sought within groups of this many, so that time stays linear.
_GROUP = 2000


def looks(portrait: Portrait) -> np.ndarray:
    """Shape (with pose and smile), colours of skin and hair, and resolution, as one short vector."""
    frame = eye_frame(portrait.points, 2.6, 0.2)
    shape = frame.to_unit(portrait.points).ravel()
    colours = cut(portrait.image, frame, 8).ravel() / 255
    return np.concatenate([8 * shape, 0.6 * colours, [2 * np.log(portrait.eye_distance)]]).astype(np.float16)


def look_alikes(vectors: np.ndarray, subjects: Sequence[str], most: int) -> list[np.ndarray]:
    """For each photo, up to `most` photos of other people, nearest first."""
    partners: list[np.ndarray] = []
    for group in np.array_split(np.arange(len(vectors)), -(-len(vectors) // _GROUP)):
        people = np.array([subjects[i] for i in group])
        candidates = vectors[group].astype(float)
        for vector, person in zip(candidates, people, strict=True):
            order = np.argsort(cdist([vector], candidates)[0], kind="stable")
            partners.append(group[order[people[order] != person][:most]].astype(np.int32))
    return partners

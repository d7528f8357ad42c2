"""Our 70 landmarks: ten on the midline, thirty on the picture's left, and their thirty mirror images."""

import numpy as np

# Each by its number in MediaPipe Face Mesh, whose labels train the landmark model.
_MIDLINE = [10, 152, 168, 195, 4, 2, 0, 13, 14, 17]
_PAIRS = [
    *[
        (67, 297),
        (54, 284),
        (162, 389),
        (234, 454),
        (132, 361),
        (172, 397),
        (150, 379),
        (176, 400),
    ],  # outline
    *[(70, 300), (63, 293), (105, 334), (66, 296), (107, 336)],  # brow
    *[(468, 473), (33, 263), (160, 387), (158, 385), (133, 362), (153, 380), (144, 373)],  # iris, then lids
    *[(129, 358), (98, 327), (198, 420)],  # nose
    *[(61, 291), (40, 270), (37, 267), (91, 321), (84, 314), (81, 311), (178, 402)],  # lips
]
MESH_NUMBERS = _MIDLINE + [left for left, _ in _PAIRS] + [right for _, right in _PAIRS]
COUNT = len(MESH_NUMBERS)
MIRRORED = [*range(10), *range(40, 70), *range(10, 40)]
OUTLINE = [0, *range(40, 48), 1, *range(17, 9, -1)]
EYES = [MESH_NUMBERS.index(468), MESH_NUMBERS.index(473)]
# The left eye, the right eye, the base of the nose, and the lips.
FEATURES = [[*range(23, 30)], [*range(53, 60)], [4, 5, 30, 31, 60, 61], [6, 9, *range(33, 40), *range(63, 70)]]
INNER_LIPS = [MESH_NUMBERS.index(13), MESH_NUMBERS.index(14)]


def eye_distance(points: np.ndarray) -> float:
    """Return the distance between the centres of the irises, which is the unit for lengths on a face."""
    left, right = points[EYES]
    return float(np.linalg.norm(right - left))

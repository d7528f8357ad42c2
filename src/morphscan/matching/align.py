"""Cutting a face so that five of its landmarks lie where a matcher expects them."""

from dataclasses import dataclass

import numpy as np

from morphscan.faces.crop import Frame, cut
from morphscan.faces.locate import Portrait
from morphscan.faces.points import MESH_NUMBERS


@dataclass(frozen=True)
class Template:
    """A square of `size` pixels. `places` maps a landmark's mesh number to its (x, y), as shares of the side."""

    size: int
    places: dict[int, tuple[float, float]]

    def frame(self, points: np.ndarray) -> Frame:
        """Return the square on the photo that fits the landmarks `points` best, by least squares.

        With points as complex numbers, a turn, a scale and a shift are `photo = gain * template + shift`.
        """
        found = np.array([complex(*points[MESH_NUMBERS.index(number)]) for number in self.places])
        wanted = np.array([complex(*place) for place in self.places.values()])
        centred = wanted - wanted.mean()
        gain = np.vdot(centred, found - found.mean()) / np.vdot(centred, centred)
        centre = found.mean() + gain * (complex(0.5, 0.5) - wanted.mean())
        return Frame(centre.real, centre.imag, abs(gain), abs(gain), float(np.angle(gain)))

    def cut(self, portrait: Portrait) -> np.ndarray:
        """Return the aligned face of `portrait`, as size x size x RGB bytes."""
        return cut(portrait.image, self.frame(portrait.points), self.size)


# dlib's face chip at its usual padding of a quarter: the four corners of the eyes, and the base of the nose.
DLIB = Template(
    150,
    {263: (0.7397, 0.3090), 362: (0.5974, 0.3193), 33: (0.2471, 0.3092), 133: (0.3894, 0.3194), 2: (0.4934, 0.5852)},
)

# The crop of ArcFace and its successors: the eyes, the tip of the nose, and the corners of the mouth.
ARCFACE = Template(
    112,
    {468: (0.3464, 0.4660), 473: (0.6610, 0.4643), 4: (0.5047, 0.6450), 61: (0.3754, 0.8292), 291: (0.6360, 0.8277)},
)

"""Moving pixels so that one set of landmarks lands on another."""

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator

from morphscan.faces.points import eye_distance


def similarity(source: np.ndarray, target: np.ndarray) -> tuple[complex, complex]:
    """The least-squares `factor` and `shift` with target = factor * source + shift, as complex numbers."""
    a, b = source @ [1, 1j], target @ [1, 1j]
    factor = np.vdot(a - a.mean(), b - b.mean()) / np.vdot(a - a.mean(), a - a.mean())
    return factor, b.mean() - factor * a.mean()


def transform(points: np.ndarray, factor: complex, shift: complex) -> np.ndarray:
    moved = factor * (points @ [1, 1j]) + shift
    return np.column_stack([moved.real, moved.imag])


def source_map(
    source: np.ndarray, target: np.ndarray, size: tuple[int, int], rigid: tuple[complex, complex] = (1, 0)
) -> np.ndarray:
    """For each pixel of an output of `size`, where to read it: affine within triangles of landmarks.

    `rigid` takes the output's border to the source.
    """
    width, height = size
    ring = [(x, y) for x in (-1, width / 2, width + 1) for y in (-1, height / 2, height + 1)]
    border = np.array(ring[:4] + ring[5:])
    interpolate = LinearNDInterpolator(np.vstack([target, border]), np.vstack([source, transform(border, *rigid)]))
    # The map is smooth, so a coarse grid gives it at a small part of the cost.
    step = max(1.0, eye_distance(target) / 24)
    columns, rows = max(2, round(width / step)), max(2, round(height / step))
    grid = np.stack(
        np.meshgrid((np.arange(columns) + 0.5) * width / columns, (np.arange(rows) + 0.5) * height / rows), -1
    )
    return _map_of((interpolate(grid) - grid).astype(np.float32), size)


def _map_of(coarse_offsets: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    where: np.ndarray = cv2.resize(coarse_offsets, size)
    where[..., 0] += np.arange(size[0], dtype=np.float32)
    where[..., 1] += np.arange(size[1], dtype=np.float32)[:, None]
    return where


def remap(pixels: np.ndarray, where: np.ndarray, smooth: bool = False) -> np.ndarray:
    interpolation = cv2.INTER_LINEAR if smooth else cv2.INTER_CUBIC
    return cv2.remap(pixels, where[..., 0], where[..., 1], interpolation, borderMode=cv2.BORDER_REPLICATE)


def follow_flow(where: np.ndarray, moving: np.ndarray, fixed: np.ndarray, eye_distance: float) -> np.ndarray:
    """Refine the map that gave `moving`, so that its edges fall on those of `fixed`."""
    height, width = fixed.shape[:2]
    factor = min(1.0, 50 / eye_distance)
    small = [
        cv2.equalizeHist(
            cv2.resize(cv2.cvtColor(p, cv2.COLOR_RGB2GRAY), None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        )
        for p in (fixed, moving)
    ]
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(0)
    finder.setVariationalRefinementIterations(0)
    flow = cv2.GaussianBlur(finder.calc(small[0], small[1], None), (0, 0), 2.5)  # type: ignore[call-overload]
    return remap(where, _map_of(flow / factor, (width, height)), smooth=True)


def wide_blur(values: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with sigma."""
    factor = min(1.0, 2 / sigma)
    small = cv2.resize(values, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma * factor), (values.shape[1], values.shape[0]))


def spread(values: np.ndarray, known: np.ndarray, reach: float) -> np.ndarray:
    """Everywhere, the mean of the values nearby, weighted by `known`; far from any, the mean of them all."""
    weights: np.ndarray = known.astype(np.float32)
    if values.ndim == 3:
        weights = cv2.merge([weights] * values.shape[2])
    weighted = values * weights
    nearby, support = wide_blur(weighted, reach), wide_blur(weights, reach)
    overall = np.array(cv2.mean(weighted)[: np.atleast_3d(values).shape[2]], np.float32) / (weights.mean() + 1e-9)
    return (nearby + 1e-4 * overall) / (support + 1e-4)

"""Error rates of ISO/IEC 20059 and 30107-3.

A photo is flagged when its score reaches a threshold. MACER is the share of morphs not flagged, and BSCER is
the share of genuine photos flagged.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

# A rate that is 5% on paper must count as 5%, whatever its last digit.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Curve:
    """Both rates at every distinct threshold, from flagging everything to flagging nothing."""

    macer: np.ndarray
    bscer: np.ndarray

    @property
    def eer(self) -> float:
        """Where the straight line between two neighbouring points crosses MACER = BSCER."""
        gap = self.macer - self.bscer  # It rises from -1 to 1.
        after = int(np.argmax(gap >= 0))
        share = gap[after - 1] / (gap[after - 1] - gap[after])
        return float(self.macer[after - 1] + share * (self.macer[after] - self.macer[after - 1]))

    @property
    def auc(self) -> float:
        """The chance that a morph outscores a genuine photo, a tie counting as half."""
        caught = 1 - self.macer
        return float(np.trapezoid(caught[::-1], self.bscer[::-1]))  # Reversed, so that BSCER rises.

    def macer_at(self, bscer: float) -> float:
        """The lowest MACER of any real threshold whose BSCER is at most `bscer`."""
        return float(self.macer[self.bscer <= bscer + _ROUNDING].min())

    def bscer_at(self, macer: float) -> float:
        """The lowest BSCER of any real threshold whose MACER is at most `macer`."""
        return float(self.bscer[self.macer <= macer + _ROUNDING].min())

    def summary(self) -> dict[str, float]:
        """The usual operating points, under their keys in metrics.json. BPCER and APCER are BSCER and MACER."""
        return {
            "eer": self.eer,
            "auc": self.auc,
            **{f"macer_at_bscer_{n}": self.macer_at(n / 100) for n in (1, 5)},
            **{f"bpcer_at_apcer_{n}": self.bscer_at(n / 100) for n in (10, 5, 1)},
        }


class Ranking:
    """Two sets of scores, sorted once, from which curves under any weights are cheap.

    Raises:
        ValueError: A set is empty, or holds NaN.
    """

    def __init__(self, *, bona_fide: ArrayLike, morph: ArrayLike) -> None:
        genuine, morphs = np.asarray(bona_fide, float), np.asarray(morph, float)
        scores = np.concatenate([genuine, morphs])
        if not (genuine.size and morphs.size) or np.isnan(scores).any():
            raise ValueError("error rates need at least one score of each class, and no NaN")
        levels, ranks = np.unique(scores, return_inverse=True)
        self._levels = len(levels)
        self._bona_fide, self._morph = ranks[: genuine.size], ranks[genuine.size :]

    def curve(self, bona_fide_weights: np.ndarray | None = None, morph_weights: np.ndarray | None = None) -> Curve:
        """The curve when each score counts as often as its weight; once, with no weights."""
        return Curve(self._below(self._morph, morph_weights), 1 - self._below(self._bona_fide, bona_fide_weights))

    def _below(self, ranks: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """The weighted share of `ranks` below each distinct score, and then below a threshold past them all."""
        counts = np.concatenate([[0], np.bincount(ranks, weights, self._levels).cumsum()])
        return counts / counts[-1]


def curve(*, bona_fide: ArrayLike, morph: ArrayLike) -> Curve:
    """The error rates of two sets of scores. Raises `ValueError` if a set is empty, or holds NaN."""
    return Ranking(bona_fide=bona_fide, morph=morph).curve()

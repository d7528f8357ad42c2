"""A trial is one detector's scores under one protocol."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from morphscan.datasets.scores import Scores
from morphscan.errors import MorphscanError
from morphscan.evaluation.names import unused_name
from morphscan.metrics.rates import Curve, curve

# In an exported manifest, the column that names the photo that a treated file was made from.
ORIGINAL_PATH = "original_path"


@dataclass(frozen=True)
class Trial:
    """`thresholds` holds `review` and `morph`, or is empty for a detector that has none."""

    scores: Scores
    thresholds: dict[str, float]

    @cached_property
    def ranked(self) -> np.ndarray:
        """The scores, with a photo that was not assessed made an error at every threshold: refusing cannot flatter."""
        wrong_end = np.where(self.scores.is_morph, -np.inf, np.inf)
        return np.where(np.isnan(self.scores.score), wrong_end, self.scores.score)

    @cached_property
    def sides(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each morph tool, the row numbers of its genuine photos and of its morphs."""
        matched = self.scores.groups("matched_to")
        no_rows = np.array([], int)
        shared = matched.get("", no_rows)
        sides = {}
        for method, morphs in self.scores.groups("method").items():
            if method:
                genuine = np.concatenate([shared, matched.get(method, no_rows)])
                sides[method] = (genuine[~self.scores.is_morph[genuine]], morphs)
        return sides

    @cached_property
    def photos(self) -> np.ndarray:
        """The photo that each row is about, before any treatment; empty where the file does not say."""
        originals = self.scores.column(ORIGINAL_PATH)
        return np.where(originals != "", originals, self.scores.column("path"))

    @cached_property
    def has_references(self) -> bool:
        """Whether the rows are pairs of a photo and a reference."""
        return bool(self.scores.column("reference").any())

    @cached_property
    def cases(self) -> np.ndarray:
        """A number for each row, shared by the copies of one genuine photo (or pair) matched to different tools."""
        cases = np.arange(len(self.scores))
        references = self.scores.column("reference")
        firsts: dict[tuple[str, str], int] = {}
        for row in np.flatnonzero((self.scores.column("matched_to") != "") & (self.photos != "")).tolist():
            cases[row] = firsts.setdefault((self.photos[row], references[row]), row)
        return cases

    def subjects(self) -> list[str]:
        """Who is in each row. With no subject a photo is its own person, and with no path either, a row is."""
        subjects = []
        for row, (subject, photo) in enumerate(zip(self.scores.column("subject"), self.photos, strict=True)):
            # The slash keeps it apart from any real subject. A plus sign would read as two people.
            own_name = photo.replace("+", "/") or row
            subjects.append(subject or f"/{own_name}")
        return subjects

    def coverage(self) -> Hashable:
        """Equal for two trials exactly when they scored the same photos, whatever their references."""
        columns = (self.scores.column("method"), self.scores.column("matched_to"))
        rows = list(zip(self.photos, self.subjects(), *columns, strict=True))
        counts = Counter(set(rows) if self.has_references else rows)  # A photo in several pairs is one photo.
        return frozenset(counts.items())

    def curves(self) -> dict[str, Curve]:
        """Each tool's error rates."""
        return {
            method: curve(bona_fide=self.ranked[genuine], morph=self.ranked[morphs])
            for method, (genuine, morphs) in self.sides.items()
        }


def split_into_trials(
    scores: Scores, thresholds: dict[str, dict[str, float]], data: Path
) -> dict[str, dict[str, Trial]]:
    """Sort rows into trials.

    Args:
        scores: Every detector's rows, under every protocol.
        thresholds: By name, those of the detectors that have some.
        data: Where the rows came from, for messages.

    Returns:
        The trials by protocol, then by detector, in order of first appearance.

    Raises:
        MorphscanError: There are no rows, or some morphs have no genuine photos to be measured against.
    """
    if not len(scores):
        raise MorphscanError(f"{data} gives no scores under these protocols. They need genuine photos and morphs.")
    trials: dict[str, dict[str, Trial]] = {}
    for protocol, rows in scores.groups("protocol").items():
        under = scores[rows]
        trials[protocol] = {}
        for model, its_rows in under.groups("model").items():
            name = model or unused_name("scores", set(under.column("model")))
            trial = Trial(under[its_rows], thresholds.get(name, {}))
            if not all(len(genuine) for genuine, _ in trial.sides.values()):
                raise MorphscanError(
                    f"{data} needs scores of both genuine photos and morphs; "
                    f"'{name}' has morphs with no genuine photos under '{protocol}'."
                )
            trials[protocol][name] = trial
    return trials

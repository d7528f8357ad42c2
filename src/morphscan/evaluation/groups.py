"""Errors by the values of a manifest's own columns, such as gender or source."""

import numpy as np

from morphscan.evaluation.trials import ORIGINAL_PATH, Trial

_NOT_GROUPS = {
    *("model", "protocol", "path", ORIGINAL_PATH, "method", "matched_to", "reason", "subject"),
    *("reference", "reference_subject", "first", "second", "made_from"),
}
# A column with more values than this names photos or people, not groups.
_MOST_GROUPS = 50
# A detector with no thresholds is read where it flags this share of all genuine photos.
STAND_IN_BSCER = 0.05


def errors_by_group(trial: Trial) -> dict[str, dict[str, dict[str, float]]]:
    """Count photos and errors.

    A genuine photo that was matched to several tools counts once: flagged under two of five, it adds 0.4.

    Returns:
        By column and value: `bona_fide` and `morph` counts; how many were `flagged` and `missed` at the morph
        threshold (or at `STAND_IN_BSCER`); and `flagged_at_review` and `missed_at_review` where there is that one.
    """
    scores = trial.scores
    is_morph = scores.is_morph
    counted = {"bona_fide": ~is_morph, "morph": is_morph}
    for suffix, threshold in _thresholds(trial).items():
        flagged = trial.ranked >= threshold
        counted[f"flagged{suffix}"] = flagged & ~is_morph
        counted[f"missed{suffix}"] = ~flagged & is_morph
    # A row counts for one over the number of its photo's copies.
    weights = 1 / np.bincount(trial.cases)[trial.cases]
    columns = [name for name in scores.text if name not in _NOT_GROUPS and _holds_groups(scores.text[name])]
    return {
        column: {
            value: {key: _count(weights[rows] @ which[rows]) for key, which in counted.items()}
            for value, rows in sorted(scores.groups(column, any_case=True).items())
        }
        for column in columns
    }


def _holds_groups(cells: np.ndarray) -> bool:
    values = set(cells)
    return values != {""} and len(values) <= _MOST_GROUPS


def _thresholds(trial: Trial) -> dict[str, float]:
    """The thresholds to count at, by the ending that their counts' keys get."""
    if trial.thresholds:
        return {"": trial.thresholds["morph"], "_at_review": trial.thresholds["review"]}
    genuine = trial.ranked[~trial.scores.is_morph]
    highest_to_pass = np.quantile(genuine, 1 - STAND_IN_BSCER, method="inverted_cdf")
    return {"": np.nextafter(highest_to_pass, np.inf)}


def _count(total: float) -> float:
    """Five fifths should be written as 1, not as 1.0000000000000002."""
    count = round(float(total), 6)
    return int(count) if count.is_integer() else count

"""Which photos fit weights, and which fit scales, fusion and thresholds. No person is in both."""

from pathlib import Path

from morphscan.datasets.manifest import Entry
from morphscan.errors import MorphscanError
from morphscan.files import content_key

_CALIBRATION_SHARE = 0.3


def split(entries: list[Entry], most_calibration: int, data: Path) -> tuple[list[Entry], list[Entry]]:
    """By the `split` column where there is one, and otherwise by a seeded draw of people."""
    if "split" in entries[0].columns:
        train, calibration = (
            [e for e in entries if e.columns.get("split", "train") == name] for name in ("train", "calibration")
        )
        if not train or not calibration:
            raise MorphscanError(f"{data}: the split column needs both 'train' and 'calibration' rows.")
        if both := _people(train) & _people(calibration):
            raise MorphscanError(f"{data}: subject '{min(both)}' is in both splits, so thresholds would be too low.")
    else:
        genuine = _people([entry for entry in entries if not entry.is_morph])
        held = min(most_calibration, max(2, round(_CALIBRATION_SHARE * len(genuine))))
        held_out = set(sorted(genuine, key=content_key)[:held])
        train = [entry for entry in entries if held_out.isdisjoint(_people([entry]))]
        calibration = [entry for entry in entries if not entry.is_morph and _people([entry]) & held_out]
    return train, [entry for entry in calibration if not entry.is_morph]


def spread_sample(count: int, most: int | None) -> list[bool]:
    """Which of `count` items to keep, evenly spaced, so that at most `most` remain."""
    most = min(count, most or count)
    return [(i + 1) * most // count > i * most // count for i in range(count)]


def _people(entries: list[Entry]) -> set[str]:
    return {person for e in entries for person in (e.subject.split("+") if e.is_morph else [e.subject])}

"""Intervals by resampling people. Photos of one person, and morphs made of them, rise and fall together."""

from collections.abc import Iterator, Sequence

import numpy as np


def person_weights(subjects: Sequence[str], draws: int) -> Iterator[np.ndarray]:
    """For each draw, how often each photo counts: the product of its people's counts (`A+B` is two people)."""
    numbers: dict[str, int] = {}
    people = [{numbers.setdefault(name.strip(), len(numbers)) for name in s.split("+")} for s in subjects]
    members = np.array([number for group in people for number in group])
    starts = np.cumsum([0, *map(len, people)])[:-1]
    rng = np.random.default_rng(0)
    for _ in range(draws):
        counts = np.bincount(rng.integers(len(numbers), size=len(numbers)), minlength=len(numbers))
        yield np.multiply.reduceat(counts[members], starts)


def interval(values: Sequence[float]) -> list[float]:
    """The central 95%."""
    return np.percentile(values, [2.5, 97.5]).tolist()

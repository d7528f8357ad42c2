"""Intervals by resampling people. Photos of one person, and morphs made of them, rise and fall together."""

from collections.abc import Iterator, Sequence

import numpy as np


def people_in(subject: str) -> list[str]:
    """The distinct people that a `subject` cell names: `A+B` is two people."""
    return list(dict.fromkeys(name.strip() for name in subject.split("+")))


def person_weights(subjects: Sequence[str], draws: int) -> Iterator[np.ndarray]:
    """Draw people with replacement, the same way on every call.

    Args:
        subjects: Who is in each photo.
        draws: How many times to draw.

    Yields:
        For each draw, how often each photo counts: the product of the times that its people were drawn.
    """
    numbers: dict[str, int] = {}
    members: list[int] = []  # The numbers of every photo's people, end to end.
    starts = []  # Where each photo's begin.
    for subject in subjects:
        starts.append(len(members))
        members += [numbers.setdefault(name, len(numbers)) for name in people_in(subject)]
    member_numbers, first_members = np.array(members), np.array(starts)
    rng = np.random.default_rng(0)
    for _ in range(draws):
        counts = np.bincount(rng.integers(len(numbers), size=len(numbers)), minlength=len(numbers))
        yield np.multiply.reduceat(counts[member_numbers], first_members)


def interval(values: Sequence[float]) -> list[float]:
    """The two ends of the central 95% of `values`."""
    return np.percentile(values, [2.5, 97.5]).tolist()

"""Keeping apart detectors, matchers and files that would share a name."""

from collections.abc import Collection


def unused_name(name: str, taken: Collection[str]) -> str:
    """Return `name`, with a number after it if it is among those `taken`."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}-{number}"
    return candidate

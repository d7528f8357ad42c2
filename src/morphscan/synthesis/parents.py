"""Choosing which photos of a folder are morphed with which."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from morphscan.datasets.manifest import Entry, distinct_photos
from morphscan.display import progress_bar, say
from morphscan.errors import NotAssessed
from morphscan.faces.locate import Locator
from morphscan.photos.decode import decode
from morphscan.synthesis.likeness import SAME_PHOTO, SAME_SITTING, head_pattern
from morphscan.synthesis.pairing import look_alikes, looks

# How many look-alikes are tried for one who is somebody else: more photos than one sitting gives.
_CANDIDATES = 50
# Photos from one sitting differ little in size. The listed order then decides, and sets list the neutral one first.
_NEARLY_AS_LARGE = 0.9


@dataclass
class Parent:
    """A photo that can be morphed. `references` are other photos of its person."""

    entry: Entry
    eye_distance: float
    looks: np.ndarray
    pattern: np.ndarray
    references: list[Entry] = field(default_factory=list)


def find_parents(entries: list[Entry], locator: Locator) -> list[Parent]:
    """Find the face in each photo. One with no usable face is named, and left out."""
    parents = []
    with progress_bar() as bar:
        for entry in bar.track(distinct_photos(entries), description="Finding faces"):
            try:
                portrait = locator(decode(entry.path))
            except NotAssessed as refusal:
                say(f"Left out {entry.name}: {refusal.reason}")
                continue
            parents.append(Parent(entry, portrait.eye_distance, looks(portrait), head_pattern(portrait)))
    return parents


def with_references(parents: list[Parent]) -> list[Parent]:
    """One photo of each person who has several, with the others as its references. A copy is no other photo.

    The one to be morphed is the first that is nearly as large as the person's largest.
    """
    by_person: dict[str, list[Parent]] = defaultdict(list)
    for parent in parents:
        by_person[parent.entry.subject].append(parent)
    chosen = []
    for photos in by_person.values():
        largest = max(photo.eye_distance for photo in photos)
        different = [next(photo for photo in photos if photo.eye_distance >= _NEARLY_AS_LARGE * largest)]
        for photo in photos:
            if all(photo.pattern @ other.pattern < SAME_PHOTO for other in different):
                different.append(photo)
        document, *others = different
        if others:
            document.references = [other.entry for other in others]
            chosen.append(document)
    return chosen


def choose_pairs(parents: list[Parent]) -> list[tuple[Parent, Parent]]:
    """Pair each photo with the nearest look-alike of its own split who is somebody else, if there is one."""
    splits: dict[str, list[Parent]] = defaultdict(list)
    for parent in parents:
        splits[parent.entry.columns.get("split", "")].append(parent)
    pairs = []
    for group in splits.values():
        subjects = [parent.entry.subject for parent in group]
        candidates = look_alikes(np.stack([parent.looks for parent in group]), subjects, _CANDIDATES)
        for parent, nearest in zip(group, candidates, strict=True):
            others = [group[number] for number in nearest if not _plainly_one_person(parent, group[number])]
            if others:
                pairs.append((parent, others[0]))
    return pairs


def _plainly_one_person(one: Parent, other: Parent) -> bool:
    """Where both have a subject, those are believed unless the photos are copies."""
    both_named = one.entry.columns.get("subject") and other.entry.columns.get("subject")
    return bool(one.pattern @ other.pattern >= (SAME_PHOTO if both_named else SAME_SITTING))

"""What the quality limits refuse: python benchmarks/quality.py GENUINE [--split NAME] [--sources A B] [--reference]"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from morphscan.datasets.layouts import read_photos, select_split
from morphscan.errors import NotAssessed
from morphscan.faces.locate import Portrait
from morphscan.faces.quality import (
    PHOTO_LIMITS,
    REFERENCE_LIMITS,
    Limits,
    Quality,
    face_pixels,
    find_fault,
    measure_quality,
)
from morphscan.models.folder import open_folder
from morphscan.models.model import Model
from morphscan.photos.decode import decode
from morphscan.synthesis.degrade import print_scan

Change = Callable[[Image.Image], Image.Image]

# The individual typology angle at which each band of skin tone starts, in degrees.
SKIN_TONES = {"light": 41, "intermediate": 28, "tan": 10, "brown": -30, "dark": -90}


def toned(gain: float | tuple[float, float, float], lift: float = 0) -> Change:
    """Each level becomes gain * level + lift. There may be a gain for each of red, green and blue."""
    return lambda image: Image.fromarray((np.asarray(image) * np.float32(gain) + lift).clip(0, 255).astype(np.uint8))


HARMLESS: dict[str, Change] = {
    "darkened by 0.8": toned(0.8),
    "brightened by 1.2": toned(1.2),
    "grey": lambda image: image.convert("L").convert("RGB"),
    "sepia": lambda image: ImageOps.colorize(image.convert("L"), "#201000", "#fff0d8"),
    "cool cast": toned((0.92, 1, 1.08)),
    "warm cast": toned((1.08, 1, 0.92)),
    "print and scan": lambda image: print_scan(image, np.random.default_rng(image.size)),
}
SPOILING: dict[str, Change] = {
    "darkened by 0.3": toned(0.3),
    "darkened by 0.15": toned(0.15),
    "brightened by 2": toned(2),
    "brightened by 3": toned(3),
    "60% white haze": toned(0.4, 0.6 * 255),
    "a quarter of the contrast": toned(0.25, 96),
    "red and blue swapped": lambda image: Image.merge("RGB", image.split()[::-1]),
}


def skin_tone(portrait: Portrait) -> str:
    """The band of the face's median colour. Lighting moves it too, so it is only a rough guide to the person."""
    colour = np.median(face_pixels(portrait), axis=0).astype(np.float32) / 255
    lightness, _, yellowness = cv2.cvtColor(colour[None, None], cv2.COLOR_RGB2Lab)[0, 0]
    angle = np.degrees(np.arctan2(lightness - 50, abs(yellowness)))
    return next(name for name, start in SKIN_TONES.items() if angle >= start)


def genuine_faces(data: Path, split: str | None, sources: list[str] | None) -> Iterator[tuple[str, Portrait]]:
    """Each genuine face that is large enough for the default model, with its source."""
    model = Model(open_folder("default"))
    for entry in select_split(read_photos(data), split, data):
        source = entry.columns.get("source", "unnamed")
        if entry.is_morph or (sources and source not in sources):
            continue
        try:
            portrait = model.locator(decode(entry.path))
        except NotAssessed:
            continue
        if portrait.eye_distance >= model.card.min_eye_distance:
            yield source, portrait.trimmed(4).at_most(120)


def print_refusals(title: str, groups: dict[str, list[Quality]], limits: Limits) -> None:
    print(f"\n| {title} | Photos | Refused | Causes |\n|---|---|---|---|")
    for name, group in groups.items():
        faults = Counter(fault for quality in group if (fault := find_fault(quality, limits)))
        causes = ", ".join(f"{fault} {count}" for fault, count in faults.most_common())
        print(f"| {name} | {len(group)} | {faults.total() / len(group):.1%} | {causes} |")


def print_extremes(groups: dict[str, list[Quality]]) -> None:
    """The worst value of each measure, beyond which its limit should lie."""
    worst = {"highlights": min, "shadows": max, "contrast": min, "white_share": max, "blueness": max, "turn": max}
    print(f"\n| Worst value | {' | '.join(worst)} |\n|---|{'---|' * len(worst)}")
    for name, group in groups.items():
        values = [pick(getattr(quality, measure) for quality in group) for measure, pick in worst.items()]
        print(f"| {name} | {' | '.join(f'{value:.3g}' for value in values)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genuine", type=Path, help="a manifest or a folder; its morphs are left out")
    parser.add_argument("--split")
    parser.add_argument("--sources", nargs="+", help="keep only these values of the manifest's source column")
    parser.add_argument("--reference", action="store_true", help="apply a reference photo's limits")
    options = parser.parse_args()
    limits = REFERENCE_LIMITS if options.reference else PHOTO_LIMITS

    by_source, by_tone, by_change = defaultdict(list), defaultdict(list), defaultdict(list)
    for source, portrait in genuine_faces(options.genuine, options.split, options.sources):
        quality = measure_quality(portrait)
        by_source[source].append(quality)
        by_tone[skin_tone(portrait)].append(quality)
        # Copies are made of accepted photos and keep their landmarks, so that a refusal is due to the change alone.
        if find_fault(quality, limits) is None:
            for name, change in (HARMLESS | SPOILING).items():
                by_change[name].append(measure_quality(replace(portrait, image=change(portrait.image))))

    sources = dict(sorted(by_source.items()))
    tones = {name: by_tone[name] for name in SKIN_TONES if name in by_tone}
    harmless = {name: by_change[name] for name in HARMLESS}
    print_refusals("Source", sources, limits)
    print_refusals("Skin tone", tones, limits)
    print_refusals("Harmless change", harmless, limits)
    print_refusals("Spoiling change", {name: by_change[name] for name in SPOILING}, limits)
    print_extremes(sources | tones | harmless)


if __name__ == "__main__":
    main()

"""A model's figures that `evaluate` does not give: python benchmarks/model_card.py GENUINE LABELLED [MODEL]"""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from morphscan import Screener
from morphscan.datasets.layouts import read_genuine, read_photos
from morphscan.errors import NotAssessed
from morphscan.faces.crop import cut
from morphscan.faces.locate import Portrait
from morphscan.metrics.rates import curve
from morphscan.photos.decode import decode
from morphscan.screening.heatmap import SIZE, heatmap
from morphscan.screening.measure import Case, Measurements, measure
from morphscan.screening.scoring import Scored, score
from morphscan.synthesis import degrade
from morphscan.synthesis.backdrop import cutout
from morphscan.synthesis.masks import face_mask, mix
from morphscan.synthesis.morphs import spliced
from morphscan.synthesis.pairing import look_alikes, looks

screener = Screener(sys.argv[3] if len(sys.argv) > 3 else "default")


def scored(portrait: Portrait) -> Scored:
    """With no limit on size or quality, to show what those limits guard against."""
    return score(Measurements(screener.model.detect(portrait)), screener.card)


def flagged(portraits: list[Portrait]) -> str:
    results = [scored(portrait) for portrait in portraits]
    count = sum(result.decision != "bona_fide" for result in results)
    return f"{count} of {len(results)} flagged, median score {np.median([result.score for result in results]):.3f}"


def calibration_pairs(genuine: Path) -> list[tuple[Portrait, Portrait]]:
    people, portraits = [], []
    for entry in read_genuine(genuine, "calibration")[::4]:
        try:
            portrait = screener.locator(decode(entry.path))
            if portrait.eye_distance >= 90:
                measure(Case(portrait), screener.model)
                people.append(entry.subject)
                portraits.append(portrait.trimmed(5))
        except NotAssessed:
            continue
    partners = look_alikes(np.stack([looks(portrait) for portrait in portraits]), people, 1)
    return [(portrait, portraits[nearest[0]]) for portrait, nearest in zip(portraits, partners, strict=True)]


def heat_maps(pairs: list[tuple[Portrait, Portrait]]) -> None:
    """Half of a face is blended. A map that only marks the middle would score 0.5."""
    rows = []
    for number, (a, b) in enumerate(pairs):
        whole = spliced(a, b, 0.5, np.random.default_rng(number))
        left = np.zeros_like(whole.mask)
        left[:, : int(whole.portrait.points[:, 0].mean())] = 1
        half = whole.only(left if number % 2 else 1 - left)
        heat = heatmap(screener.model.detect(half.portrait), screener.card)
        frame = screener.card.crop.frame(half.portrait.points, half.portrait.box)
        blended, face = (
            cut(Image.fromarray((255 * m.mask).astype(np.uint8)), frame, SIZE) > 127 for m in (half, whole)
        )
        rows.append((curve(bona_fide=heat[face & ~blended], morph=heat[blended]).auc, blended.flat[heat.argmax()]))
    auc, peak = np.mean(rows, axis=0)
    print(f"Half faces, {len(rows)} morphs: pixel AUC {auc:.3f}, hottest place in the blend {peak:.0%}")


def face_sizes(pairs: list[tuple[Portrait, Portrait]]) -> None:
    morphs = [spliced(a, b, 0.5, np.random.default_rng(n)).portrait for n, (a, b) in enumerate(pairs)]

    def reduced(portrait: Portrait, size: int) -> Scored:
        small = portrait.scaled(size)
        return scored(replace(small, image=degrade.jpeg(small.image, quality=85)))

    for size in (90, 60, 50, 40):
        genuine, morphed = ([reduced(p, size) for p in side] for side in ([a for a, _ in pairs], morphs))
        eer = curve(bona_fide=[r.score for r in genuine], morph=[r.score for r in morphed]).eer
        alarms = sum(result.decision != "bona_fide" for result in genuine)
        print(f"{size} px, {len(pairs)} of each: EER {eer:.1%}, {alarms} genuine flagged")


def surroundings(portraits: list[Portrait]) -> None:
    """Genuine photos under security lines, and cut out and set before other backgrounds."""
    rng = np.random.default_rng(0)
    print("As they are:", flagged(portraits))
    lined = [replace(p, image=degrade.security_lines(p.image, p.eye_distance / 110, rng)) for p in portraits]
    print("Under security lines:", flagged(lined))
    people = [(portrait, person) for portrait in portraits if (person := cutout(portrait)) is not None]
    backgrounds: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
        "white": lambda rows, _: np.full((*rows.shape, 3), 255),
        "a striped flag": lambda rows, columns: np.where((rows + columns)[..., None] // 30 % 2, (180, 30, 50), 240),
    }
    print("Those that can be cut out:", flagged([portrait for portrait, _ in people]))
    for name, draw in backgrounds.items():
        moved = []
        for portrait, person in people:
            pixels = person[..., :3] + (1 - person[..., 3:] / 255) * draw(*np.indices(person.shape[:2]))
            moved.append(replace(portrait, image=Image.fromarray(pixels.clip(0, 255).astype(np.uint8))))
        print(f"Before {name}:", flagged(moved))


def local_tricks(labelled: Path) -> None:
    """A forger who treats the face and its surroundings differently, so that blended skin no longer stands out."""
    flags = defaultdict(list)
    for entry in read_photos(labelled, labelled=True):
        portrait = screener.locator(decode(entry.path)).trimmed(5)
        image, unit = portrait.image, portrait.eye_distance / degrade.PASSPORT_EYE_DISTANCE
        mask = face_mask(portrait.points, image.size)
        tricks = {
            "face sharpened": (degrade.sharpen(image, 1.5 * unit, 1), image),
            "surroundings softened": (image, degrade.blur(image, unit)),
        }
        for trick, (face, around) in tricks.items():
            treated = replace(portrait, image=Image.fromarray(mix(np.asarray(face), np.asarray(around), mask)))
            flags[trick, entry.method or "genuine"].append(scored(treated).decision != "bona_fide")
    for (trick, method), flagged_ones in sorted(flags.items()):
        print(f"{method}, {trick}: {np.mean(flagged_ones):.0%} of {len(flagged_ones)} flagged")


def labelled_set(labelled: Path) -> None:
    scores = defaultdict(lambda: defaultdict(list))
    genuine = []
    for entry in read_photos(labelled, labelled=True):
        result = screener.check(entry.path)
        for name, value in {**result.detectors, "fused": result.score}.items():
            scores[name][entry.method].append(value)
        if not entry.is_morph:
            genuine.append((result.score, entry.columns.get("gender")))
    for name, by_method in scores.items():
        bona_fide = by_method.pop("")
        eers = {method: 100 * curve(bona_fide=bona_fide, morph=morphs).eer for method, morphs in by_method.items()}
        print(name, *(f"{method} {eer:.1f}" for method, eer in eers.items()), f"mean {np.mean([*eers.values()]):.1f}")
    print(
        "Women among the ten highest genuine scores:", [gender for _, gender in sorted(genuine)[-10:]].count("female")
    )


if __name__ == "__main__":
    look_alike_pairs = calibration_pairs(Path(sys.argv[1]))
    heat_maps(look_alike_pairs)
    face_sizes(look_alike_pairs)
    surroundings([portrait for portrait, _ in look_alike_pairs])
    labelled_set(Path(sys.argv[2]))
    local_tricks(Path(sys.argv[2]))

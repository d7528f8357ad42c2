"""The default model's figures that `evaluate` does not give: python benchmarks/model_card.py GENUINE LABELLED"""

import sys
from collections import defaultdict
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
from morphscan.models.model import Model
from morphscan.photos.decode import decode
from morphscan.screening.fusion import fuse
from morphscan.synthesis.degrade import jpeg
from morphscan.synthesis.morphs import spliced
from morphscan.synthesis.pairing import look_alikes, looks

screener = Screener()


def calibration_pairs(genuine: Path) -> list[tuple[Portrait, Portrait]]:
    people, portraits = [], []
    for entry in read_genuine(genuine, "calibration")[::3]:
        try:
            portrait = screener.locator(decode(entry.path))
        except NotAssessed:
            continue
        if portrait.eye_distance >= 90:
            people.append(entry.subject)
            portraits.append(portrait)
    partners = look_alikes(np.stack([looks(portrait) for portrait in portraits]), people, 1)
    return [(portrait, portraits[nearest[0]]) for portrait, nearest in zip(portraits, partners, strict=True)]


def heat_maps(pairs: list[tuple[Portrait, Portrait]]) -> None:
    """Whole faces, then half faces, on which a map that only marks the middle would score 0.5."""
    rows = defaultdict(list)
    for number, (a, b) in enumerate(pairs):
        whole = spliced(a, b, 0.5, np.random.default_rng(number))
        left = np.zeros_like(whole.mask)
        left[:, : int(whole.portrait.points[:, 0].mean())] = 1
        for name, morph in (("whole", whole), ("half", whole.only(left if number % 2 else 1 - left))):
            result = screener.assess(morph.portrait)
            blended, face = (
                cut(Image.fromarray((255 * m.mask).astype(np.uint8)), result.frame, len(result.heatmap)) > 127
                for m in (morph, whole)
            )
            rest = ~blended if name == "whole" else face & ~blended
            auc = curve(bona_fide=result.heatmap[rest], morph=result.heatmap[blended]).auc
            rows[name].append((auc, blended.flat[result.heatmap.argmax()], blended.mean()))
    for name, values in rows.items():
        auc, peak, area = np.mean(values, axis=0)
        print(
            f"{name} face, {len(values)} morphs: pixel AUC {auc:.3f}, peak in the blend {peak:.0%}, its area {area:.0%}"
        )


def face_sizes(pairs: list[tuple[Portrait, Portrait]]) -> None:
    """Scored below the model's limit too, to show why it lies where it does."""
    model, card = Model(screener.ticket.folder), screener.card
    morphs = [spliced(a, b, 0.5, np.random.default_rng(n)).portrait for n, (a, b) in enumerate(pairs)]

    def score(portrait: Portrait, size: int) -> float:
        small = portrait.scaled(size)
        evidence = model.detect(replace(small, image=jpeg(small.image, quality=85)))
        return fuse({name: raw for name, (raw, _) in evidence.items()}, card.detectors, card.scale)

    for size in (90, 60, 50, 40, 30):
        genuine, morphed = (np.array([score(p, size) for p in side]) for side in ([a for a, _ in pairs], morphs))
        flagged = [(side >= card.thresholds.morph.score).mean() for side in (genuine, morphed)]
        eer = curve(bona_fide=genuine, morph=morphed).eer
        print(f"{size} px, {len(pairs)} of each: EER {eer:.1%}, decided morph {flagged[0]:.1%} and {flagged[1]:.1%}")


def detectors_alone(labelled: Path) -> None:
    scores = defaultdict(lambda: defaultdict(list))
    for entry in read_photos(labelled, labelled=True):
        result = screener.check(entry.path)
        for name, score in {**result.detectors, "fused": result.score}.items():
            scores[name][entry.method].append(score)
    for name, by_method in scores.items():
        genuine = by_method.pop("")
        eers = {method: 100 * curve(bona_fide=genuine, morph=morphs).eer for method, morphs in by_method.items()}
        print(
            name, *(f"{method} {eer:.1f}" for method, eer in eers.items()), f"mean {np.mean(list(eers.values())):.1f}"
        )


if __name__ == "__main__":
    look_alike_pairs = calibration_pairs(Path(sys.argv[1]))
    heat_maps(look_alike_pairs)
    face_sizes(look_alike_pairs)
    detectors_alone(Path(sys.argv[2]))

"""How well a comparison works on photos taken years apart: genuine pairs against morphs of the same people.

    python benchmarks/pairs.py MANIFEST --matcher FILE [--split calibration] [--model default]

The manifest needs a `subject` column. The morphs are morphscan's own, so the photo's evidence is flattered.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_curve

from morphscan.datasets.layouts import read_genuine
from morphscan.models.card import Card
from morphscan.screening.cost import measure_morphs
from morphscan.screening.genuine import Instruments, by_subject, select_pairs_by_subject
from morphscan.screening.measure import Measurements
from morphscan.screening.model_reference import open_model
from morphscan.screening.scoring import score
from morphscan.workers import usable_cores


def evidence(cases: list[Measurements], card: Card) -> np.ndarray:
    """One row for each case: the photo alone, the distance alone, both, and whether it is flagged."""
    scored = [score(case, card) for case in cases]
    return np.array(
        [
            (s.photo_score, case.distance, s.score, s.decision != "bona_fide")
            for case, s in zip(cases, scored, strict=True)
        ]
    )


def equal_error_rate(genuine: np.ndarray, morphs: np.ndarray) -> float:
    """The rate at which false alarms and misses are equal."""
    false_alarms, caught, _ = roc_curve([0] * len(genuine) + [1] * len(morphs), [*genuine, *morphs])
    return float(np.interp(0, false_alarms - (1 - caught), false_alarms))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--matcher")
    parser.add_argument("--split", default="calibration")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    model = open_model(arguments.model, matcher=arguments.matcher)
    instruments = Instruments(model, model.require_comparison()[1].scaling)
    people = by_subject(read_genuine(arguments.manifest, arguments.split))
    with instruments.pool(usable_cores()) as pool:
        samples = select_pairs_by_subject(people, instruments, pool).samples
        morphs = measure_morphs(samples, len(samples), instruments, pool)
    genuine = evidence([sample.measurements for sample in samples], model.folder.card)
    print(f"{len(genuine)} genuine pairs, {genuine[:, -1].mean():.1%} flagged.\n")
    print("| Morphs | Pairs | EER: photo alone | Distance alone | Both | Flagged |\n|---|---|---|---|---|---|")
    for kind, cases in morphs.items():
        morphed = evidence(cases, model.folder.card)
        rates = " | ".join(f"{equal_error_rate(genuine[:, column], morphed[:, column]):.1%}" for column in range(3))
        print(f"| {kind} | {len(cases)} | {rates} | {morphed[:, -1].mean():.0%} |")


if __name__ == "__main__":
    main()

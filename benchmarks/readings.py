"""How the way that mad-ddpm is read changes its EER: python benchmarks/readings.py LABELLED"""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from morphscan.datasets.layouts import read_photos
from morphscan.metrics.rates import curve
from morphscan.models.folder import open_folder
from morphscan.models.kinds import REGIONS
from morphscan.models.model import load_locator
from morphscan.models.torch_backend import load_network
from morphscan.photos.decode import decode

CHANGES = {
    "diffusion": [
        {},
        *({"sigma": sigma} for sigma in (0.1, 0.25, 0.5)),
        *({"steps": steps} for steps in (3, 10)),
        {"detail": False},
        {"detail": False, "window": REGIONS["crop"]},
    ],
    "features": [{}, *({"sigma": sigma} for sigma in (0.25, 0.5, 1, 2)), {"steps": 3}, {"steps": 10}],
}


@torch.no_grad()
def main(labelled: Path) -> None:
    folder = open_folder("mad-ddpm")
    locator, card = load_locator(folder.path, folder.card.finder), folder.card
    scores = defaultdict(lambda: defaultdict(list))
    crops = [(e.method, locator(decode(e.path)).crop(card.crop)) for e in read_photos(labelled, labelled=True)]
    for name, changes in CHANGES.items():
        module = load_network(card.detectors[name].spec, card.crop, folder.path, name)
        variants = dict.fromkeys(replace(module.inference, **change) for change in changes)
        for method, crop in crops:
            clean = module.space(torch.tensor(crop[None]))
            for settings in variants:
                scores[name, settings][method].append(float(module.errors(clean, settings).mean()))
    for (name, settings), by_method in scores.items():
        genuine = -np.array(by_method.pop(""))
        eers = {m: 100 * curve(bona_fide=genuine, morph=-np.array(morphs)).eer for m, morphs in by_method.items()}
        mean = np.mean(list(eers.values()))
        print(name, settings, *(f"{method} {eer:.1f}" for method, eer in eers.items()), sep="  ", end="  ")
        print(f"mean {mean:.1f} if low error means morph, {100 - mean:.1f} if high")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

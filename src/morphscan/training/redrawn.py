"""A stock of morphs that a generator redrew, made once and cached."""

from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from morphscan.datasets.cache import Arrays, Cache, as_arrays, as_portrait
from morphscan.detectors.generator import NAME, Generator
from morphscan.display import progress_bar
from morphscan.faces.crop import Crop
from morphscan.files import content_key
from morphscan.synthesis.degrade import PASSPORT_EYE_DISTANCE
from morphscan.synthesis.morphs import Morph, redrawn
from morphscan.training.loop import Hardware
from morphscan.training.portraits import Portraits, parents


def stock_redrawn(portraits: Portraits, count: int, crop: Crop, hardware: Hardware) -> list[str]:
    """The cache keys of `count` morphs, or of one a photo if that is fewer. Processes share the work out."""
    accelerator = hardware.accelerator
    method = redrawn(Generator(accelerator.device), crop)
    items = np.random.default_rng(0).permutation(len(portraits))[:count].tolist()
    about = (NAME, portraits.key, crop.model_dump_json(), accelerator.mixed_precision)
    keys = {item: content_key(*about, str(item)) for item in items}

    def make(item: int) -> Arrays:
        rng = np.random.default_rng(item)
        a, b, _ = parents(portraits, item, portraits.partners[item], rng)
        with accelerator.autocast():
            morph = method(a, b, 0.5, rng)
        return as_arrays(morph.portrait) | {"unblended": morph.unblended}

    with progress_bar(accelerator.is_main_process) as bar:
        for item in bar.track(items[accelerator.process_index :: accelerator.num_processes], description="Redrawing"):
            portraits.cache.fetch(keys[item], partial(make, item))
    accelerator.wait_for_everyone()
    return list(keys.values())


def load_redrawn(cache: Cache, key: str, rng: np.random.Generator) -> Morph:
    """Enlarged to passport size, so that augmentation and the crop's turn do not blur it more than other morphs."""
    arrays = cache.load(key)
    drawn = as_portrait(arrays)
    sides = [drawn, replace(drawn, image=Image.fromarray(arrays["unblended"]))]
    if rng.random() < 0.5:
        sides = [side.mirrored() for side in sides]
    eye_distance = PASSPORT_EYE_DISTANCE * rng.uniform(0.8, 1.05)
    drawn, parent = (side.scaled(eye_distance) for side in sides)
    return Morph(drawn, np.ones(drawn.image.size[::-1], np.float32), np.asarray(parent.image))

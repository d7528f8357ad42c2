"""Examples for the detectors that see genuine photos only."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from morphscan.detectors.diffusion import FeatureMaps
from morphscan.display import progress_bar
from morphscan.faces.crop import Crop
from morphscan.files import content_key
from morphscan.models.kinds.diffusion import Features
from morphscan.training.loop import Hardware
from morphscan.training.portraits import Portraits
from morphscan.training.stream import Example

_PATCH = 48
_PATCHES = 4
_PCA_PHOTOS = 64


@dataclass(frozen=True)
class Crops:
    """A photo's crop, mirrored half of the time; or, for a local network, a few patches of it."""

    portraits: Portraits
    crop: Crop
    patches: bool = False

    def __call__(self, item: int, rng: np.random.Generator) -> Example:
        crop = self.portraits[item].crop(self.crop)[:, :: rng.choice([-1, 1])]
        if not self.patches:
            return {"crops": crop[None]}
        side = min(_PATCH, len(crop))
        corners = (rng.beta(2, 2, (_PATCHES, 2)) * (len(crop) - side)).astype(int)
        return {"crops": np.stack([crop[y : y + side, x : x + side] for y, x in corners])}


@dataclass(frozen=True)
class CachedFeatures:
    """`keys` names, for each scale, the settings that its cached maps were made with."""

    portraits: Portraits
    keys: dict[str, str]

    def __call__(self, item: int, _rng: np.random.Generator) -> Example:
        photo = self.portraits.keys[item]
        return {scale: self.portraits.cache.load(content_key(photo, key))["map"] for scale, key in self.keys.items()}


def cache_features(
    space: FeatureMaps, features: Features, portraits: Portraits, crop: Crop, hardware: Hardware, fit: bool
) -> CachedFeatures:
    """Fit the reduction, then run the backbone once for each photo and scale. Processes share the photos out."""
    accelerator = hardware.accelerator
    space.to(accelerator.device)

    def extract(item: int, scale: str) -> torch.Tensor:
        crops = torch.tensor(portraits[item].crop(crop)[None], device=accelerator.device)
        with accelerator.autocast():
            return space.extractor(crops, int(scale))

    def fitted(scale: str) -> Example:
        sample = np.unique(np.linspace(0, len(portraits) - 1, _PCA_PHOTOS).astype(int))
        space.reduction(scale).fit(torch.cat([extract(item, scale) for item in sample]))
        return {name: value.cpu().numpy() for name, value in space.reduction(scale).state_dict().items()}

    def reduced(item: int, scale: str) -> Example:
        return {"map": space.reduction(scale)(extract(item, scale))[0].cpu().numpy()}

    keys = {}
    for scale in space.reductions:
        about = (
            scale,
            features.model_dump_json(exclude={"scales"}),
            crop.model_dump_json(),
            accelerator.mixed_precision,
        )
        if fit:
            with accelerator.main_process_first():
                state = portraits.cache.fetch(content_key(*about, portraits.key), partial(fitted, scale))
            space.reduction(scale).load_state_dict({name: torch.tensor(value) for name, value in state.items()})
        keys[scale] = content_key(*about, space.reduction(scale).axes.cpu().numpy().tobytes())
        share = range(accelerator.process_index, len(portraits), accelerator.num_processes)
        with progress_bar(accelerator.is_main_process) as bar:
            for item in bar.track(share, description=f"Features at scale {scale}"):
                portraits.cache.fetch(content_key(portraits.keys[item], keys[scale]), partial(reduced, item, scale))
    accelerator.wait_for_everyone()
    return CachedFeatures(portraits, keys)

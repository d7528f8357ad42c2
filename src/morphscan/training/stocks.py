"""Examples for heads on a frozen backbone: pairs of a parent and its morph, made once and cached as features."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch

from morphscan.datasets.cache import Arrays, Cache
from morphscan.display import progress_bar
from morphscan.errors import MorphscanError
from morphscan.faces.crop import Crop
from morphscan.faces.locate import Portrait
from morphscan.faces.points import INNER_LIPS
from morphscan.files import content_key
from morphscan.synthesis.alignment import Alignment, misalignments
from morphscan.synthesis.backdrop import before_backdrop, light_colour
from morphscan.synthesis.masks import face_mask
from morphscan.synthesis.morphs import METHODS
from morphscan.training.config import Stock
from morphscan.training.loop import Hardware
from morphscan.training.morph_examples import GHOSTING_MAP, MAP_SIZE, LabelledPhotos, morph_example
from morphscan.training.portraits import Portraits
from morphscan.training.splits import spread_sample
from morphscan.training.stream import Example

# Every photo is compared with every other, so a stock draws on at most this many.
_MOST_PHOTOS = 2000
# A stock whose conditions leave fewer people than this uses all photos.
_FEWEST_PEOPLE = 10
# Lips closer than this many eye distances are closed, as a passport asks.
_CLOSED_MOUTH = 0.05
# Over all stocks. A small data set then makes small stocks, and trains in minutes.
_PAIRS_A_PHOTO = 20
# Each copy of a morph that the user labelled is augmented differently.
_PAIRS_A_LABELLED_MORPH = 4
# Forgers keep near an even blend, so that both people pass.
_SHARES = (0.42, 0.58)

Pair = tuple[int, int, bool]
Maker = Callable[[int], Example]


@dataclass(frozen=True)
class StockedFeatures:
    """`items` holds each example's cache key, and 1 for each head that is taught it."""

    cache: Cache
    items: list[tuple[str, np.ndarray]]

    def __call__(self, item: int, _rng: np.random.Generator) -> Example:
        key, taught = self.items[item]
        return self.cache.load(key) | {"taught": taught}


def stock_features(
    stocks: dict[str, Stock],
    heads: list[str],
    backbone: torch.nn.Module,
    backbone_key: str,
    crop: Crop,
    genuine: Portraits,
    labelled: Portraits,
    hardware: Hardware,
) -> StockedFeatures:
    """Make every stock's pairs, and run the backbone on those that the cache lacks. Processes share the work out.

    Args:
        stocks: What to make. Morphs that the user labelled become one more stock.
        heads: The names of the heads, in order.
        backbone: Takes crops to features. `backbone_key` names it in the cache.
        crop: What the backbone sees.
        genuine: The parents.
        labelled: The user's own morphs, if any.
        hardware: Where the backbone runs.
    """
    accelerator = hardware.accelerator
    backbone.to(accelerator.device).eval()

    @torch.no_grad()
    def features(make: Maker, number: int) -> Arrays:
        example = make(number)
        with accelerator.autocast():
            made = backbone(torch.tensor(example["crops"], device=accelerator.device))
        return {"features": made.half().cpu().numpy(), "ghosting": example["ghosting"]}

    share_made = min(1, _PAIRS_A_PHOTO * len(genuine) / sum(stock.pairs for stock in stocks.values()))
    stocks = {
        name: stock.model_copy(update={"pairs": math.ceil(share_made * stock.pairs)}) for name, stock in stocks.items()
    }
    items = []
    for name, stock, recipe, make in _makers(stocks, heads, crop, genuine, labelled):
        count = stock.pairs
        keys = [content_key(backbone_key, accelerator.mixed_precision, recipe, str(n)) for n in range(count)]
        share = range(accelerator.process_index, count, accelerator.num_processes)
        with progress_bar(accelerator.is_main_process) as bar:
            for number in bar.track(share, description=f"Stock {name}"):
                genuine.cache.ensure(keys[number], partial(features, make, number))
        items += [(key, np.isin(heads, stock.heads).astype(np.float32)) for key in keys]
    accelerator.wait_for_everyone()
    return StockedFeatures(genuine.cache, items)


def _makers(
    stocks: dict[str, Stock], heads: list[str], crop: Crop, genuine: Portraits, labelled: Portraits
) -> Iterator[tuple[str, Stock, str, Maker]]:
    """Each stock's name, its settings, a key for all that decides its pairs, and the function that makes pair n."""
    for name, stock in stocks.items():
        # Leaving these out lets a stock grow, or teach other heads, and keep the pairs that are cached.
        recipe = content_key(name, genuine.key, stock.model_dump_json(exclude={"pairs", "heads"}))
        yield name, stock, recipe, MatchedPairs(genuine, stock, crop, seed=int(content_key(name)[:8], 16))
    if len(labelled):
        # These have no map of their ghosting, so a `spots` head learns nothing from them.
        stock = Stock(heads=tuple(heads), pairs=_PAIRS_A_LABELLED_MORPH * len(labelled))
        yield (
            "labelled",
            stock,
            content_key(genuine.key, labelled.key),
            partial(_labelled_pair, genuine, labelled, crop),
        )


def _labelled_pair(genuine: Portraits, labelled: Portraits, crop: Crop, number: int) -> Example:
    photos = LabelledPhotos(genuine, labelled, crop, augmented=True)
    example = photos(number % len(genuine), np.random.default_rng(number))
    return {"crops": example["crops"], "ghosting": np.zeros((MAP_SIZE, MAP_SIZE), np.float32)}


@dataclass(frozen=True)
class MatchedPairs:
    """Makes a stock's pair number n, from the seed and n alone."""

    portraits: Portraits
    stock: Stock
    crop: Crop
    seed: int

    def __call__(self, number: int) -> Example:
        rng = np.random.default_rng([self.seed, number])
        choices = self.partners[number % len(self.partners)]
        first, second, mirror = choices[rng.integers(len(choices))]
        a, b = self._parents(first, second, rng)
        if mirror:
            b = b.mirrored()
        if rng.random() < 0.5:
            a, b = a.mirrored(), b.mirrored()
        shares = np.array(list(self.stock.morphs.values()))
        method = list(self.stock.morphs)[rng.choice(len(shares), p=shares / shares.sum())]
        morph = METHODS[method](a, b, rng.uniform(*_SHARES), rng)
        if self.stock.around_face:
            morph = morph.only(1 - face_mask(morph.portrait.points, a.image.size, rng.uniform(1, 1.15)))
        example = morph_example(method, morph, self.crop, rng, self.stock.uneven)
        return {"crops": example["crops"], "ghosting": example["target_maps"][GHOSTING_MAP]}

    @cached_property
    def partners(self) -> list[list[Pair]]:
        """For each photo used, in a shuffled order: its pairs with its best partners, and whether to mirror those."""
        items = self._eligible()
        people = [self.portraits.entries[item].subject for item in items]
        if len(set(people)) < 2:
            raise MorphscanError("Making morphs needs photos of at least two people in each split.")
        cost, mirror = misalignments([Alignment.of(self.portraits[item]) for item in items], people)
        best = np.argsort(cost.min(axis=1), kind="stable")[: max(2, round(self.stock.best_matched * len(items)))]
        # With few people, the far partners are as poor as random ones.
        count = min(self.stock.partners, max(1, len(set(people)) // 2))
        return [
            [(items[row], items[column], bool(mirror[row, column])) for column in np.argsort(cost[row])[:count]]
            for row in np.random.default_rng(self.seed).permutation(best)
        ]

    def _eligible(self) -> list[int]:
        sampled = np.flatnonzero(spread_sample(len(self.portraits), _MOST_PHOTOS)).tolist()
        chosen = [item for item in sampled if self._qualifies(item)]
        return chosen if len({self.portraits.entries[item].subject for item in chosen}) >= _FEWEST_PEOPLE else sampled

    def _qualifies(self, item: int) -> bool:
        stock = self.stock
        if stock.sources and self.portraits.entries[item].columns.get("source") not in stock.sources:
            return False
        portrait = self.portraits[item]
        upper, lower = portrait.points[INNER_LIPS]
        if stock.closed_mouth and np.linalg.norm(upper - lower) > _CLOSED_MOUTH * portrait.eye_distance:
            return False
        if portrait.eye_distance < stock.min_eye_distance:
            return False
        return stock.plain_backdrop < 1 or self.portraits.cutout(item) is not None

    def _parents(self, first: int, second: int, rng: np.random.Generator) -> tuple[Portrait, Portrait]:
        a, b = self.portraits[first], self.portraits[second]
        if rng.random() < self.stock.plain_backdrop:
            person, other = self.portraits.cutout(first), self.portraits.cutout(second)
            if person is not None and other is not None:
                colour = light_colour(rng)
                return before_backdrop(a, person, colour), before_backdrop(b, other, colour)
        return a, b

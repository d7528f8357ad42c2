"""The order of training examples. Example number n depends on the seed and n alone, so a run can resume."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from torch.utils.data import Dataset

Example = dict[str, np.ndarray]


@dataclass(frozen=True)
class Examples:
    """`make(item, rng)` gives a fresh example of each of `count` items; `key` names the data behind them."""

    count: int
    make: Callable[[int, np.random.Generator], Example]
    key: str


class Stream(Dataset[Example]):
    """Every item once an epoch, shuffled anew for each."""

    def __init__(self, examples: Examples, seed: int) -> None:
        self.examples = examples
        self.seed = seed

    def __getitem__(self, number: int) -> Example:
        epoch, place = divmod(number, self.examples.count)
        item = int(_shuffled(self.examples.count, self.seed, epoch)[place])
        example = self.examples.make(item, np.random.default_rng([self.seed, 1, number]))
        return {name: np.array(value) for name, value in example.items()}


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)

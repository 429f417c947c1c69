"""The images of each step. They follow from the seed and the step's number, whatever the devices or restarts."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image
from torch import Tensor

from fsbench.data import ImageSet, Pipeline
from fsbench.episodes import Episode, Protocol, Sampler
from fsbench.evaluation.workers import ALONE, Workers
from fsbench.method import Stage

DECODED_BYTES = 2**29
"""Each process keeps this much of decoded images: all of CIFAR's."""


@dataclass(frozen=True)
class Portion:
    """One pass's part of a step's batch."""

    pixels: list[Tensor]
    """Each view, as uint8 [B, ..., D, D, 3]."""
    labels: Tensor
    episodes: list[Episode]
    weight: float
    seed: int

    def pin_memory(self) -> "Portion":
        return Portion([each.pin_memory() for each in self.pixels], self.labels, self.episodes, self.weight, self.seed)


class Batches:
    """Item n is this device's portions of step n."""

    def __init__(
        self,
        stage: Stage,
        data: ImageSet,
        protocol: Protocol | None,
        pipeline: Pipeline,
        seed: int,
        workers: Workers = ALONE,
    ) -> None:
        self.stage, self.data, self.pipeline, self.seed, self.workers = stage, data, pipeline, seed, workers
        self.sampler = Sampler(data.pool, protocol, seed) if protocol else None
        self.size = stage.batch if protocol else min(stage.batch, len(data.pool))
        self._decoded: dict[int, Image] = {}
        self._room = DECODED_BYTES

    def __getitem__(self, step: int) -> list[Portion]:
        parts = np.array_split(np.arange(self.size), self.workers.count * self.stage.accumulate)
        with own_random_state():
            return [self._portion(step, part) for part in parts[self.workers.rank :: self.workers.count] if len(part)]

    def _portion(self, step: int, places: NDArray[np.int64]) -> Portion:
        episodes = []
        if self.sampler:
            episodes = [self.sampler.episode(step * self.size + place) for place in places.tolist()]
            groups = [episode.rows for episode in episodes]
        else:
            laps, batch = divmod(step, len(self.data.pool) // self.size)
            groups = list(_order(self.seed, laps, len(self.data.pool))[batch * self.size + places, None])
        views = []
        for place, rows in zip(places.tolist(), groups, strict=True):
            for number, row in enumerate(rows.tolist()):
                seed_all(hash((self.seed, step, place, number)))
                views.append(self.stage.views(self._image(row), self.pipeline))
        pixels = [torch.from_numpy(np.stack([np.asarray(each) for each in view])) for view in zip(*views, strict=True)]
        labels = torch.from_numpy(self.data.pool.labels[np.concatenate(groups)])
        return Portion(pixels, labels, episodes, len(places) / self.size, hash((self.seed, step, int(places[0]))))

    def _image(self, row: int) -> Image:
        if row in self._decoded:
            return self._decoded[row].copy()
        (image,) = self.data.images([row])
        self._room -= 4 * image.width * image.height + 1000
        if self._room > 0:
            self._decoded[row] = image.copy()  # the copy holds no decoder
        return image


@lru_cache(maxsize=1)
def _order(seed: int, laps: int, count: int) -> NDArray[np.int64]:
    return np.random.RandomState([seed % 2**32, laps]).permutation(count)


def seed_all(seed: int) -> None:
    """Seed the CPU generators that augmentation libraries draw from."""
    random.seed(seed)
    np.random.seed(random.getrandbits(32))
    torch.default_generator.manual_seed(random.getrandbits(32))


@contextmanager
def own_random_state() -> Iterator[None]:
    """Leave the caller's generators as they were."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)

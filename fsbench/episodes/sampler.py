"""Drawing episodes from a pool."""

import numpy as np

from fsbench.episodes.draws import Draws
from fsbench.episodes.episode import Episode
from fsbench.episodes.pool import Pool
from fsbench.episodes.protocols import Protocol
from fsbench.errors import FsbenchError


class Sampler:
    """Episode i depends only on the pool's content, the protocol, the seed and i."""

    def __init__(self, pool: Pool, protocol: Protocol, seed: int = 0) -> None:
        if seed < 0:
            raise FsbenchError(f"The seed must be 0 or more, not {seed}.")
        small = [
            f"{name!r} has {size}"
            for name, size in zip(pool.classes, pool.sizes, strict=True)
            if size < protocol.min_images
        ]
        if small:
            others = f" (and {len(small) - 5} more classes have too few)" if len(small) > 5 else ""
            raise FsbenchError(
                f"{protocol.name} needs {protocol.min_images} distinct images a class, but {', '.join(small[:5])}"
                f"{others}. Ask for fewer shots or queries (NwKsQq), or pass --drop-small-classes."
            )
        self.pool, self.protocol, self.seed = pool, protocol, seed
        self._draw_classes = protocol.class_draw(pool)

    def episode(self, index: int) -> Episode:
        draws = Draws(self.seed, index)
        classes = self._draw_classes(draws)
        shots, queries = self.protocol.counts([self.pool.sizes[each] for each in classes], draws)
        support: list[int] = []
        query: list[int] = []
        for each, count in zip(classes, shots, strict=True):
            start = self.pool.starts[each]
            rows = [start + place for place in draws.distinct(count + queries, self.pool.sizes[each])]
            support += rows[:count]
            query += rows[count:]
        shuffle = np.array(draws.distinct(len(query), len(query)))
        labels = np.arange(len(classes)).repeat(shots)
        return Episode(index, classes, np.array(support), labels, np.array(query)[shuffle], shuffle // queries)

    def episodes(self, count: int) -> list[Episode]:
        if count < 1:
            raise FsbenchError(f"The number of episodes must be at least 1, not {count}.")
        return [self.episode(index) for index in range(count)]

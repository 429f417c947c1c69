"""Drawing episodes from a pool."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from fsbench.episodes.draws import Draws
from fsbench.episodes.episode import Episode
from fsbench.episodes.pool import Pool
from fsbench.episodes.protocols import FixedProtocol, Protocol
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
        self._rows = [range(start, start + size) for start, size in zip(pool.starts, pool.sizes, strict=True)]

    def episode(self, index: int) -> Episode:
        if isinstance(self.protocol, FixedProtocol) and self.protocol.disjoint:
            drawn = self.episodes(index + 1)
            if len(drawn) <= index:
                raise FsbenchError(f"There is no episode {index}: {self.protocol.name} ends after {len(drawn)}.")
            return drawn[index]
        draws = Draws(self.seed, index)
        return self._fill(index, draws, self._draw_classes(draws), self._rows)

    def episodes(self, count: int) -> list[Episode]:
        """The first `count` episodes. A disjoint protocol gives fewer if the images run out."""
        if count < 1:
            raise FsbenchError(f"The number of episodes must be at least 1, not {count}.")
        if isinstance(self.protocol, FixedProtocol) and self.protocol.disjoint:
            return list(islice(self._disjoint(self.protocol), count))
        return [self.episode(index) for index in range(count)]

    def _fill(self, index: int, draws: Draws, classes: list[int], available: Sequence[Sequence[int]]) -> Episode:
        """Draw the images of `classes`, each from its `available` rows."""
        shots, queries = self.protocol.counts([self.pool.sizes[each] for each in classes], draws)
        support: list[int] = []
        query: list[int] = []
        for each, count in zip(classes, shots, strict=True):
            choices = available[each]
            rows = [choices[place] for place in draws.distinct(count + queries, len(choices))]
            support += rows[:count]
            query += rows[count:]
        shuffle = np.array(draws.distinct(len(query), len(query)))
        labels = np.arange(len(classes)).repeat(shots)
        return Episode(index, classes, np.array(support), labels, np.array(query)[shuffle], shuffle // queries)

    def _disjoint(self, protocol: FixedProtocol) -> Iterator[Episode]:
        unused: list[Sequence[int]] = list(self._rows)
        for index in range(len(self.pool)):
            stocked = [each for each, rows in enumerate(unused) if len(rows) >= protocol.min_images]
            if len(stocked) < protocol.ways:
                return
            draws = Draws(self.seed, index)
            classes = [stocked[place] for place in draws.distinct(protocol.ways, len(stocked))]
            episode = self._fill(index, draws, classes, unused)
            used = set(episode.rows.tolist())
            for each in classes:
                unused[each] = [row for row in unused[each] if row not in used]
            yield episode

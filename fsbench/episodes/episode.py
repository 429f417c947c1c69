"""One episode, as rows of a pool."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fsbench.episodes.pool import Pool


@dataclass(frozen=True, eq=False)
class Episode:
    """Label n stands for the pool's class `classes[n]`. Classes and queries are in random order."""

    index: int
    classes: list[int]
    support: NDArray[np.int64]
    support_labels: NDArray[np.int64]
    query: NDArray[np.int64]
    query_labels: NDArray[np.int64]

    @property
    def ways(self) -> int:
        return len(self.classes)

    @property
    def rows(self) -> NDArray[np.int64]:
        return np.concatenate([self.support, self.query])


def episode_hash(pool: Pool, episodes: Iterable[Episode]) -> str:
    """A hash of the episodes' image ids and labels, in order."""
    content = hashlib.sha256()
    for episode in episodes:
        counts = [len(episode.support), len(episode.query)]
        content.update(np.concatenate([counts, episode.support_labels, episode.query_labels]).astype("<i8").tobytes())
        content.update(pool.ids.take(episode.rows, axis=0).tobytes())
    return content.hexdigest()[:32]


def describe_episode(pool: Pool, episode: Episode) -> dict[str, list[str] | list[list[str]]]:
    """Class names and image ids, one inner list a class."""

    def by_class(rows: NDArray[np.int64], labels: NDArray[np.int64]) -> list[list[str]]:
        return [[pool.ids[row].tobytes().hex() for row in rows[labels == label]] for label in range(episode.ways)]

    return {
        "classes": [pool.classes[index] for index in episode.classes],
        "support": by_class(episode.support, episode.support_labels),
        "query": by_class(episode.query, episode.query_labels),
    }

"""Protocols: how an episode picks its classes, and how many images it takes from each.

The Meta-Dataset ones follow Triantafillou et al., ICLR 2020, and their fixed-shot variants Li et al., ICCV 2021.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fsbench.episodes.draws import Draws
from fsbench.episodes.pool import Hierarchy, Pool
from fsbench.errors import FsbenchError, unknown

MIN_WAYS, MAX_WAYS = 5, 50
MAX_SPAN = 392
MAX_QUERIES = 10
MAX_SUPPORT = 500
MAX_CONTRIBUTION = 100
DEFAULT_QUERIES = 15

ClassDraw = Callable[[Draws], list[int]]


class Protocol(ABC):
    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def min_images(self) -> int:
        """The smallest class that the protocol can use."""

    @abstractmethod
    def class_draw(self, pool: Pool) -> ClassDraw:
        """A function that draws one episode's classes from `pool`. Raises if the pool has too few."""

    @abstractmethod
    def counts(self, sizes: Sequence[int], draws: Draws) -> tuple[list[int], int]:
        """Each class's shots and the queries a class, given the drawn classes' sizes."""


@dataclass(frozen=True)
class FixedProtocol(Protocol):
    """N-way K-shot. Hierarchies play no part."""

    ways: int
    shots: int
    queries: int = DEFAULT_QUERIES
    disjoint: bool = False
    """Whether each image serves in one episode at most, so that the episodes run out (Lafargue et al., 2024)."""

    @property
    def name(self) -> str:
        queries = "" if self.queries == DEFAULT_QUERIES else f"{self.queries}q"
        return f"{self.ways}w{self.shots}s{queries}" + ("-disjoint" if self.disjoint else "")

    @property
    def min_images(self) -> int:
        return self.shots + self.queries

    def class_draw(self, pool: Pool) -> ClassDraw:
        _require_classes(self.name, self.ways, len(pool.classes), "the split")
        return lambda draws: draws.distinct(self.ways, len(pool.classes))

    def counts(self, sizes: Sequence[int], draws: Draws) -> tuple[list[int], int]:
        return [self.shots] * self.ways, self.queries


class MetaDataset(Protocol):
    """Variable ways and shots."""

    name = "meta-dataset"
    min_images = 2
    max_ways = MAX_WAYS

    def class_draw(self, pool: Pool) -> ClassDraw:
        _require_classes(self.name, MIN_WAYS, len(pool.classes), "the split")
        groups = self._groups(pool, pool.hierarchy) if pool.hierarchy else [list(range(len(pool.classes)))]
        whole_span = pool.hierarchy is not None and pool.hierarchy.kind == "dag"

        def draw(draws: Draws) -> list[int]:
            group = groups[draws.below(len(groups))]
            most = min(self.max_ways, len(group))
            ways = most if whole_span else MIN_WAYS + draws.below(most - MIN_WAYS + 1)
            return [group[place] for place in draws.distinct(ways, len(group))]

        return draw

    def _groups(self, pool: Pool, hierarchy: Hierarchy) -> list[list[int]]:
        """The classes of each alphabet, or the span of each eligible node."""
        index = {name: place for place, name in enumerate(pool.classes)}
        spans = {
            node: sorted(index[leaf] for leaf in hierarchy.leaves(node) if leaf in index)
            for node in sorted(hierarchy.children)
        }
        if hierarchy.kind == "bilevel":
            groups = {alphabet: span for alphabet, span in spans.items() if span}
            for alphabet, span in groups.items():
                _require_classes(self.name, MIN_WAYS, len(span), f"alphabet {alphabet!r}")
        else:
            groups = {node: span for node, span in spans.items() if MIN_WAYS <= len(span) <= MAX_SPAN}
        if not groups:
            raise FsbenchError(
                f"{self.name} needs a node of the class hierarchy with {MIN_WAYS} to {MAX_SPAN} of the split's classes "
                "under it, and there is none. Use a fuller copy of the data, or a fixed protocol such as 5w5s."
            )
        return list(groups.values())

    def counts(self, sizes: Sequence[int], draws: Draws) -> tuple[list[int], int]:
        beta = draws.uniform()
        alphas = [math.log(2) * (2 * draws.uniform() - 1) for _ in sizes]
        return variable_counts(sizes, beta, alphas)


class MetaDataset5Shot(MetaDataset):
    name = "meta-dataset-5shot"
    min_images = 6

    def counts(self, sizes: Sequence[int], draws: Draws) -> tuple[list[int], int]:
        return [5] * len(sizes), min(MAX_QUERIES, min(sizes) - 5)


class MetaDataset5Way1Shot(MetaDataset):
    name = "meta-dataset-5w1s"
    max_ways = 5

    def counts(self, sizes: Sequence[int], draws: Draws) -> tuple[list[int], int]:
        return [1] * len(sizes), min(MAX_QUERIES, min(sizes) // 2)


def variable_counts(sizes: Sequence[int], beta: float, alphas: Sequence[float]) -> tuple[list[int], int]:
    """Meta-Dataset's shots and queries, for the episode's draw β and each class's draw α."""
    queries = min(MAX_QUERIES, min(sizes) // 2)
    remaining = [size - queries for size in sizes]
    budget = min(MAX_SUPPORT, sum(math.floor(beta * min(MAX_CONTRIBUTION, left)) + 1 for left in remaining))
    weights = [size * math.exp(alpha) for size, alpha in zip(sizes, alphas, strict=True)]
    total = math.fsum(weights)
    shots = [math.floor(weight / total * (budget - len(sizes))) + 1 for weight in weights]
    return list(map(min, shots, remaining)), queries


def parse_protocol(text: str) -> Protocol:
    named = {protocol.name: protocol for protocol in (MetaDataset(), MetaDataset5Shot(), MetaDataset5Way1Shot())}
    if text.lower() in named:
        return named[text.lower()]
    match = re.fullmatch(r"(\d+)w(\d+)s(?:(\d+)q)?(-disjoint)?", text.lower())
    if not match:
        raise unknown("protocol", text, ["5w1s", "5w5s", *named], "Any NwKs[Qq][-disjoint] works, such as 20w1s5q.")
    protocol = FixedProtocol(int(match[1]), int(match[2]), int(match[3] or DEFAULT_QUERIES), bool(match[4]))
    if protocol.ways < 2 or protocol.shots < 1 or protocol.queries < 1:
        raise FsbenchError(f"Protocol {text!r} is too small: it needs at least 2 ways, 1 shot and 1 query.")
    return protocol


def _require_classes(protocol: str, needed: int, found: int, where: str) -> None:
    if found < needed:
        raise FsbenchError(
            f"{protocol} needs {needed} classes, but {where} has {found}. "
            "Add classes, or use a protocol with fewer ways, such as --protocol 2w5s."
        )

"""The images that episodes are drawn from, in an order that depends only on their content."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

ID_BYTES = 16


@dataclass(frozen=True)
class Hierarchy:
    """How Meta-Dataset's protocols group a data set's classes.

    For `bilevel`, `children` maps each alphabet to its classes. For `dag`, it maps each inner node of a graph to its
    children, and the leaves are the classes. Classes that the pool lacks are ignored.
    """

    kind: Literal["bilevel", "dag"]
    children: Mapping[str, Sequence[str]]

    def leaves(self, node: str) -> set[str]:
        if node not in self.children:
            return {node}
        return {leaf for child in self.children[node] for leaf in self.leaves(child)}


@dataclass(frozen=True, eq=False)
class Pool:
    """Classes sorted by name, and each class's distinct images sorted by id. A *row* is a position in that order."""

    classes: tuple[str, ...]
    sizes: tuple[int, ...]
    ids: NDArray[np.uint8]
    """[rows, ID_BYTES]"""
    hierarchy: Hierarchy | None = None

    @classmethod
    def sort(
        cls, names: Sequence[str], labels: NDArray[np.integer], ids: NDArray[np.uint8]
    ) -> tuple["Pool", NDArray[np.intp]]:
        """The pool of images given in any order, and the position in that order of each of its rows.

        `labels` index the distinct `names`. Names without images are dropped; copies within a class count once.
        """
        by_name = sorted(range(len(names)), key=names.__getitem__)
        ranks = np.argsort(by_name).astype(np.int32)[labels]
        high, low = np.ascontiguousarray(ids).view(">u8").astype(np.uint64).T
        order = np.lexsort((low, high, ranks))
        distinct = np.ones(len(order), dtype=bool)
        distinct[1:] = (np.diff(ranks[order]) != 0) | (np.diff(high[order]) != 0) | (np.diff(low[order]) != 0)
        order = order[distinct]
        present, sizes = np.unique(ranks[order], return_counts=True)
        return cls(tuple(names[by_name[rank]] for rank in present), tuple(sizes.tolist()), ids[order]), order

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def starts(self) -> list[int]:
        """The first row of each class."""
        return np.cumsum([0, *self.sizes[:-1]]).tolist()

    @cached_property
    def labels(self) -> NDArray[np.int64]:
        """The class of each row."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int64), self.sizes)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the images and their division into classes."""
        content = hashlib.sha256(np.array(self.sizes, dtype="<i8").tobytes())
        content.update(np.ascontiguousarray(self.ids).data)
        return content.hexdigest()[:32]

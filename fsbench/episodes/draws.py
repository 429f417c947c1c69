"""Random draws that are the same on every machine and NumPy version.

NumPy promises stable streams only from its bit generators, so every distribution here is built on raw 64-bit words.
"""

from collections.abc import Iterator

import numpy as np


class Draws:
    """The random stream of one episode."""

    def __init__(self, seed: int, episode: int) -> None:
        self._words = _words(np.random.PCG64([seed, episode]))

    def below(self, limit: int) -> int:
        """Uniform on 0..limit-1, with a bias under limit / 2**64."""
        return next(self._words) * limit >> 64

    def uniform(self) -> float:
        """Uniform on [0, 1)."""
        return (next(self._words) >> 11) / 2**53

    def distinct(self, count: int, limit: int) -> list[int]:
        """`count` different numbers of 0..limit-1 in random order: Fisher–Yates, storing only the swaps."""
        moved: dict[int, int] = {}
        chosen = []
        for place, word in zip(range(count), self._words, strict=False):
            other = place + (word * (limit - place) >> 64)
            chosen.append(moved.get(other, other))
            moved[other] = moved.get(place, place)
        return chosen


def _words(bits: np.random.BitGenerator) -> Iterator[int]:
    while True:
        yield from bits.random_raw(256).tolist()

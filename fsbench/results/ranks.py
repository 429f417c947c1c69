"""Ranks with ties, by the rule of Meta-Dataset's leaderboard (Triantafillou et al., ICLR 2020)."""

import math
from collections.abc import Sequence

ROUNDING = 1e-9
"""Keeps a gap that equals its threshold on paper from exceeding it in floating point."""


def tied_ranks(means: Sequence[float], half_widths: Sequence[float]) -> list[float]:
    """The best unranked method ties with all those within √(h₁² + h₂²) of it; they share the mean of their places.

    Only comparisons with that leader count, so ties do not chain.
    """
    ranks: dict[int, float] = {}
    while unranked := [index for index in range(len(means)) if index not in ranks]:
        leader = max(unranked, key=means.__getitem__)
        group = [
            index
            for index in unranked
            if means[leader] - means[index] <= math.hypot(half_widths[leader], half_widths[index]) + ROUNDING
        ]
        ranks |= dict.fromkeys(group, len(ranks) + (len(group) + 1) / 2)
    return [ranks[index] for index in range(len(means))]

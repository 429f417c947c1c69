"""Paired tests on shared episodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fsbench.errors import FsbenchError
from fsbench.results.record import Result
from fsbench.results.statistics import mean_interval


@dataclass(frozen=True)
class Paired:
    """The first method's accuracy minus the second's, in points."""

    difference: float
    ci95: float
    p: float
    wins: int
    ties: int
    losses: int

    @property
    def episodes(self) -> int:
        return self.wins + self.ties + self.losses


def paired_test(first: Sequence[float], second: Sequence[float]) -> Paired:
    """The two-sided paired t-test. If one run is longer, the common prefix is paired."""
    from scipy.special import stdtr, stdtrit

    differences = [a - b for a, b in zip(first, second, strict=False)]
    mean, ci95 = mean_interval(differences)
    if ci95 is None:
        raise FsbenchError("A comparison needs at least 2 shared episodes. Run again with more --episodes.")
    freedom = len(differences) - 1
    error = ci95 / stdtrit(freedom, 0.975)
    p = float(2 * stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    wins, losses = sum(each > 0 for each in differences), sum(each < 0 for each in differences)
    return Paired(mean, ci95, p, wins, len(differences) - wins - losses, losses)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, floor = [math.nan] * len(p_values), 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = min(1.0, max(floor, (len(p_values) - place) * p_values[index]))
    return adjusted


def episode_mismatch(first: Result, second: Result) -> str | None:
    """Why the shorter run's episodes are not the start of the longer one's, or None if they are."""
    if (first.dataset, first.split) != (second.dataset, second.split):
        return f"they are from the {first.split} split of {first.dataset} and the {second.split} of {second.dataset}"
    if first.protocol != second.protocol:
        return f"their protocols are {first.protocol} and {second.protocol}"
    if first.data.fingerprint != second.data.fingerprint:
        return f"they used different copies of {first.dataset}"
    if first.seed != second.seed:
        return f"their seeds are {first.seed} and {second.seed}"
    if first.episodes == second.episodes and first.episode_hash != second.episode_hash:
        return "their episode hashes differ"
    return None

"""Benchmarks: versioned lists of data sets and protocols, kept in `leaderboards/benchmarks/`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fsbench.errors import unknown
from fsbench.storage import shipped
from fsbench.tomlfile import read_toml

COMMON_EPISODES = 600
"""Episode hashes are pinned at this count and at a benchmark's own."""


@dataclass(frozen=True)
class Benchmark:
    name: str
    version: int
    summary: str
    datasets: tuple[str, ...]
    protocols: tuple[str, ...]
    episodes: int
    seed: int
    image_size: int | None = None
    hashes: Mapping[str, Mapping[str, Mapping[str, str]]] = field(default_factory=dict, repr=False, hash=False)
    """By data set, protocol and number of episodes."""

    def pinned_hash(self, dataset: str, protocol: str, episodes: int) -> str | None:
        """The hash of the first `episodes` test episodes, if it has been measured on a complete copy."""
        return self.hashes.get(dataset, {}).get(protocol, {}).get(str(episodes))


def benchmarks() -> dict[str, Benchmark]:
    found = {}
    for file in sorted(shipped("benchmarks").glob("*.toml")):
        table = read_toml(file)
        table.update(datasets=tuple(table["datasets"]), protocols=tuple(table["protocols"]))
        found[file.stem] = Benchmark(file.stem, **table)
    return found


def load_benchmark(name: str) -> Benchmark:
    known = benchmarks()
    if name not in known:
        raise unknown("benchmark", name, known)
    return known[name]

"""From a benchmark, or data sets and protocols, to checked lists of episodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fsbench.data.benchmark import Benchmark, load_benchmark
from fsbench.data.imageset import ImageSet
from fsbench.data.load import load_dataset
from fsbench.episodes import Episode, Sampler, describe_episode, episode_hash, parse_protocol
from fsbench.errors import FsbenchError

QUICK = "quick"
DEFAULT_PROTOCOL = "5w5s"
DEFAULT_EPISODES = 600


@dataclass(frozen=True)
class Task:
    """One data set under one protocol. Every method of a run gets these same episodes."""

    data: ImageSet
    protocol: str
    seed: int
    episodes: list[Episode]
    benchmark: Benchmark | None

    @cached_property
    def hash(self) -> str:
        return episode_hash(self.data.pool, self.episodes)

    def describe(self) -> list[dict[str, list[str] | list[list[str]]]]:
        """Each episode's class names and image ids."""
        return [describe_episode(self.data.pool, episode) for episode in self.episodes]


def draw_episodes(
    dataset: Any, protocol: str = DEFAULT_PROTOCOL, episodes: int = DEFAULT_EPISODES, **options: Any
) -> Task:
    """The episodes that `fsbench.run` uses. `options` are its `seed`, `split` and options for loading data."""
    return plan_tasks(None, [dataset], [protocol], episodes=episodes, **options)[0]


def plan_tasks(
    benchmark: str | None,
    datasets: Sequence[Any],
    protocols: Sequence[str],
    *,
    episodes: int | None = None,
    seed: int | None = None,
    split: str = "test",
    drop_small_classes: bool = False,
    **loading: Any,
) -> list[Task]:
    """Load and check all the data before anything is computed, and report every fault at once."""
    chosen = load_benchmark(benchmark or QUICK) if benchmark or not datasets else None
    names = [parse_protocol(each).name for each in protocols or (chosen.protocols if chosen else [DEFAULT_PROTOCOL])]
    if chosen:
        if benchmark:
            _require_members("data set", datasets, chosen.datasets, chosen.name)
            _require_members("protocol", names, chosen.protocols, chosen.name)
        datasets = datasets or chosen.datasets
    if episodes is None:
        episodes = chosen.episodes if chosen else DEFAULT_EPISODES
    if seed is None:
        seed = chosen.seed if chosen else 0

    tasks, faults = [], []
    for source in datasets:
        prefix = ""
        try:
            whole = load_dataset(source, split, **loading)
            prefix = f"{whole.name}: "
            for protocol in map(parse_protocol, dict.fromkeys(names)):
                data = whole.without_small_classes(protocol.min_images) if drop_small_classes else whole
                drawn = Sampler(data.pool, protocol, seed).episodes(episodes)
                listed = chosen if chosen and protocol.name in chosen.protocols and split == "test" else None
                tasks.append(Task(data, protocol.name, seed, drawn, listed))
        except FsbenchError as error:
            faults.append(f"{prefix}{error}")
    if faults:
        hint = ["To run on the other data sets, name each with --dataset."] if tasks else []
        raise FsbenchError("\n".join([*dict.fromkeys(faults), *hint]))
    return tasks


def _require_members(kind: str, given: Sequence[Any], members: Sequence[str], benchmark: str) -> None:
    for each in given:
        if each not in members:
            raise FsbenchError(
                f"Benchmark {benchmark} has no {kind} {str(each)!r}, only {', '.join(members)}. "
                "Omit --benchmark to run outside it."
            )

"""What may enter the leaderboard and what is ranked there, as far as the record alone can tell. No torch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fsbench.data import DATASETS, Benchmark
from fsbench.data.benchmark import COMMON_EPISODES
from fsbench.episodes import FixedProtocol, parse_protocol
from fsbench.errors import FsbenchError
from fsbench.hub import SCHEME
from fsbench.reports.names import has_random_weights, name_results
from fsbench.results import Result, mean_interval
from fsbench.results.record import MODULE

ROUNDING = 1e-3
"""In points. A record keeps four decimals of each episode's accuracy."""


@dataclass(frozen=True)
class Entry:
    """A result on one of a benchmark's tasks."""

    result: Result
    benchmark: Benchmark

    @classmethod
    def admit(cls, result: Result, benchmarks: Sequence[Benchmark]) -> "Entry":
        """Raises with every fault of the record."""
        hosts = [each for each in benchmarks if result.dataset in each.datasets and result.protocol in each.protocols]
        if not hosts or result.split != "test":
            raise FsbenchError(
                f"No benchmark has {result.protocol} on the {result.split} classes of {result.dataset}. "
                "`fsbench list benchmarks` shows those there are."
            )
        entry = cls(result, next((each for each in hosts if each.name == result.benchmark), hosts[0]))
        faults = [*_score_faults(result), *([*entry._data_faults()] or entry._episode_faults())]
        if result.weights.source == MODULE:
            faults.append("Its backbone was a bare module, which nobody else can load. Use a name or a checkpoint.")
        if faults:
            raise FsbenchError(" ".join(faults))
        return entry

    @property
    def unranked_because(self) -> list[str]:
        result, training = self.result, self.result.weights.training
        reasons = {
            f"under {COMMON_EPISODES} episodes": result.episodes < COMMON_EPISODES,
            "small training preset": training is not None and training.preset == "small",
            "trained on test classes": bool(result.data.seen_classes),
        }
        return [reason for reason, applies in reasons.items() if applies]

    @property
    def caveats(self) -> list[str]:
        result, source = self.result, self.result.settings_source
        public = result.weights.source.startswith(SCHEME) or has_random_weights(result)
        caveats = {
            "data unverified": self._pinned_hash is None,
            "Meta-Dataset's records": result.data.status == "records",
            "weights not published": not public,
            f"settings chosen on: {source and source.chosen_on}": source is not None,
            "some then changed with --set": bool(source and source.replaced),
        }
        return [caveat for caveat, applies in caveats.items() if applies]

    @property
    def _pinned_hash(self) -> str | None:
        """Records hold re-encoded images, so their episodes differ from the pinned ones."""
        result = self.result
        pinned = self.benchmark.pinned_hash(result.dataset, result.protocol, result.episodes)
        return pinned if result.data.status == "complete" else None

    def _data_faults(self) -> Iterator[str]:
        name, data = self.result.dataset, self.result.data
        faithful = ("complete", "records") if self.result.protocol.startswith("meta-dataset") else ("complete",)
        counts, pinned = DATASETS[name].counts["test"], DATASETS[name].fingerprint("test", data.status)
        mend = f"`fsbench data verify {name}` shows what is wrong with a copy."
        if data.status not in faithful:
            yield f"Its copy of {name} is {data.status}, not complete. {mend}"
        elif data.excluded_classes:
            yield f"It leaves out {len(data.excluded_classes)} classes. Run it without --drop-small-classes."
        elif (data.classes, data.images + data.duplicates) != (len(counts), sum(counts.values())):
            yield (
                f"It has {data.images + data.duplicates:,} images of {data.classes} classes, but {name} has "
                f"{sum(counts.values()):,} of {len(counts)}. {mend}"
            )
        elif pinned not in (None, data.fingerprint):
            yield f"Its images are not those of {name}: the fingerprint differs. {mend}"

    def _episode_faults(self) -> Iterator[str]:
        result, benchmark = self.result, self.benchmark
        mend = f"Run it again with --benchmark {benchmark.name} and no --seed."
        if result.benchmark_version not in (None, benchmark.version):
            yield f"It is from version {result.benchmark_version} of the benchmark, not {benchmark.version}. {mend}"
        elif result.seed != benchmark.seed:
            yield f"Its episodes are not the benchmark's: the seed is {result.seed}, not {benchmark.seed}. {mend}"
        elif self._pinned_hash not in (None, result.episode_hash):
            yield f"Its episodes are not the benchmark's: the hash is not {self._pinned_hash}. {mend}"


def unpinned_copy(result: Result) -> str | None:
    """The fingerprint of a complete copy that nothing pins. Two such copies can differ, say in their images' size."""
    data = result.data
    pinned = DATASETS[result.dataset].fingerprint("test", data.status)
    return data.fingerprint if data.status == "complete" and not pinned else None


def find_twin(result: Result, entries: Mapping[Path, Result]) -> Path | None:
    """The entry that fills the same cell of the leaderboard."""
    for file, other in entries.items():
        if (other.dataset, other.protocol) == (result.dataset, result.protocol):
            copies = {unpinned_copy(result), unpinned_copy(other)} - {None}
            if len(copies) < 2 and len(set(name_results([result, other], leaderboard=True))) == 1:
                return file
    return None


def _score_faults(result: Result) -> Iterator[str]:
    scores, protocol = result.episode_accuracies, parse_protocol(result.protocol)
    if len(scores) != result.episodes or not scores:
        yield f"It claims {result.episodes} episodes but has scores for {len(scores)}."
        return
    step = 100 / (protocol.ways * protocol.queries) if isinstance(protocol, FixedProtocol) else ROUNDING
    for index, score in enumerate(scores):
        if not 0 <= score <= 100 or abs(math.remainder(score, step)) > ROUNDING:
            yield f"No number of correct queries gives the {score}% of episode {index}."
            return
    mean, ci95 = mean_interval(scores)
    if abs(result.accuracy - mean) > ROUNDING:
        yield f"Its accuracy is {result.accuracy:.3f}, but its episodes average {mean:.3f}."
    if (result.ci95 is None) != (ci95 is None) or abs((result.ci95 or 0) - (ci95 or 0)) > ROUNDING:
        yield f"Its interval is ± {result.ci95 or 0:.3f}, but its episodes give ± {ci95 or 0:.3f}."

"""Running some of a result's episodes again, to see whether its scores are real."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from fsbench.backbones import Runtime, Weights, load_backbone
from fsbench.data import load_dataset
from fsbench.episodes import Sampler, episode_hash, parse_protocol
from fsbench.errors import FsbenchError
from fsbench.evaluation import Evaluator, build_model
from fsbench.mappings import under
from fsbench.method import Method, configure
from fsbench.progress import note, progress
from fsbench.reports.leaderboard.claims import check_weights
from fsbench.reports.leaderboard.recipe import public_checkpoint
from fsbench.reports.names import has_stock_weights
from fsbench.results import Result
from fsbench.results.record import BACKBONE

MIN_EPISODES = 20

# In points. tests/benchmarks/test_replay_tolerance.py measures what precision alone does.
EPISODE_TOLERANCE = 10.0
BIAS = 0.1
SCATTER = 4.0


def mean_tolerance(episodes: int) -> float:
    """It does not follow the deviation seen in the replay, or noisy inventions would earn a wider margin."""
    return BIAS + SCATTER / math.sqrt(episodes)


def disagreement(gaps: Sequence[float]) -> str | None:
    """What is wrong with these differences, recorded minus replayed, if rounding cannot explain them."""
    mean, allowed = fmean(gaps), mean_tolerance(len(gaps))
    if abs(mean) > allowed:
        side = "higher" if mean > 0 else "lower"
        return f"the recorded scores average {abs(mean):.2f} points {side}, and rounding explains {allowed:.2f}"
    if (worst := max(map(abs, gaps))) > EPISODE_TOLERANCE:
        return f"one recorded score is off by {worst:.1f} points, and rounding explains {EPISODE_TOLERANCE:.0f}"
    return None


@dataclass(frozen=True)
class Replay:
    episodes: int
    runtime: Runtime
    checkpoint: str | Path | None = None
    """For results whose weights are not on the Hub."""
    data_dir: Path | None = None

    def __post_init__(self) -> None:
        if self.episodes < MIN_EPISODES:
            raise FsbenchError(f"--replay needs at least {MIN_EPISODES} episodes to tell invention from rounding.")

    def check(self, result: Result, method: Method) -> str:
        """A summary of the agreement. The episodes are drawn now, so a submitter cannot know them."""
        data = load_dataset(result.dataset, result.split, data_dir=self.data_dir)
        if data.pool.fingerprint != result.data.fingerprint:
            raise FsbenchError(
                f"It cannot be replayed: its images differ from this machine's {data.status} copy of {data.name}."
            )
        episodes = Sampler(data.pool, parse_protocol(result.protocol), result.seed).episodes(result.episodes)
        if episode_hash(data.pool, episodes) != result.episode_hash:
            raise FsbenchError("Its episodes are not those that its data, protocol and seed give.")
        chosen = secrets.SystemRandom().sample(episodes, min(self.episodes, len(episodes)))

        weights = self._weights(result)
        method = configure(method, result.method_settings, result.method)
        check_weights(result, method, weights, data.pool.classes)
        model = build_model(method, weights, self.runtime)
        evaluator = Evaluator(method, model, weights.pipeline, self.runtime, result.method_seed)
        replayed: dict[int, float] = {}
        with progress(f"Replaying {result.file_name}", len(chosen)) as advance:
            for batch in evaluator.score(data, chosen):
                replayed |= batch
                advance(len(batch))

        gaps = [result.episode_accuracies[index] - score for index, score in replayed.items()]
        if fault := disagreement(gaps):
            raise FsbenchError(f"The replay disagrees: {fault} (episodes {', '.join(map(str, sorted(replayed)))}).")
        return (
            f"{len(gaps)} episodes replayed in {self.runtime.precision}: mean difference {fmean(gaps):+z.2f}, "
            f"largest {max(map(abs, gaps)):.1f}"
        )

    def _weights(self, result: Result) -> Weights:
        recorded, checkpoint = result.weights, public_checkpoint(result)
        if not checkpoint and not has_stock_weights(result):
            if not self.checkpoint:
                raise FsbenchError(
                    f"It cannot be replayed: its weights, {recorded.source}, are not on the Hub. Pass --checkpoint DIR."
                )
            checkpoint = str(self.checkpoint)
        weights = load_backbone(
            result.backbone,
            checkpoint,
            stage=recorded.training.stage if recorded.training else None,
            image_size=result.image_size,
            pipeline=result.pipeline,
            options=under(BACKBONE, result.settings),
        )
        if weights.info.hash != recorded.hash:  # a resampled position embedding can round differently here
            note(f"The hash of {weights.info.source} differs from the recorded one. The scores will decide.")
        return weights

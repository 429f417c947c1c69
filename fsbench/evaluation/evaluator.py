"""Scoring one method on episodes. This is the only place where query labels meet logits."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn

from fsbench.backbones import Runtime, view
from fsbench.data import ImageSet, Pipeline
from fsbench.episodes import Episode
from fsbench.errors import DivergedError, FsbenchError
from fsbench.evaluation.feature_cache import FeatureCache
from fsbench.evaluation.features import FeatureTable
from fsbench.evaluation.pixels import PixelReader, Rows
from fsbench.evaluation.workers import ALONE, Workers
from fsbench.method import FeatureMethod, Method, method_name
from fsbench.nn.support import Classifier, Support
from fsbench.storage import digest

BATCH_EPISODES = 32


@dataclass
class Evaluator:
    """`model` is the frozen master that `build_model` gives."""

    method: Method
    model: nn.Module
    pipeline: Pipeline
    runtime: Runtime
    method_seed: int = 0

    def accuracies(self, data: ImageSet, episodes: Sequence[Episode]) -> list[float]:
        """Each episode's accuracy in percent, with nothing read from the cache or stored."""
        scores = dict(pair for batch in self.score(data, episodes) for pair in batch.items())
        return [scores[episode.index] for episode in episodes]

    def score(
        self, data: ImageSet, episodes: Sequence[Episode], cache: FeatureCache | None = None, workers: Workers = ALONE
    ) -> Iterator[dict[int, float]]:
        """Encode what the episodes need. The iterator then scores this worker's share of them, a batch at a time."""
        batches, before = self._batches(episodes)[workers.rank :: workers.count], self._weights_digest()
        if not isinstance(self.method, FeatureMethod):
            images = self._reader(data).batches((episode.rows for (episode,) in batches), self.runtime.device)
            return self._scores(batches, (each[None] for each in images), before, watched=range(len(batches)))
        table = FeatureTable(partial(self.method.encode, self.model), self._reader(data), self.runtime)
        if episodes:
            table.fill(np.concatenate([each.rows for each in episodes]), cache, workers)
        features = (table[np.stack([episode.rows for episode in batch])] for batch in batches)
        return self._scores(batches, features, before, watched=(0, len(batches) - 1))

    def inputs(self, data: ImageSet, rows: Rows) -> Tensor:
        """What the method gets for these rows: normalised images, or what its `encode` makes of them."""
        (images,) = self._reader(data).batches([rows], self.runtime.device)
        return self.encode(images)

    def encode(self, images: Tensor) -> Tensor:
        with torch.no_grad():
            return self.method.encode(self.model, images) if isinstance(self.method, FeatureMethod) else images

    def classifier(self, data: ImageSet, episode: Episode) -> Classifier:
        """The method adapted to one episode. It takes what `inputs` gives."""
        return self.adapt([episode], self.inputs(data, episode.support)[None], alone=True)

    def adapt(self, batch: Sequence[Episode], inputs: Tensor, alone: bool) -> Classifier:
        """`inputs` are [episodes, S, ...]. With `alone`, the method sees one episode without that first dimension."""
        labels = torch.from_numpy(np.stack([episode.support_labels for episode in batch])).to(inputs.device)
        seeds = tuple(int(digest(self.method_seed, episode.index)[:15], 16) for episode in batch)
        self.runtime.seed(seeds[0])
        support = Support(inputs[0] if alone else inputs, labels[0] if alone else labels, batch[0].ways, seeds)
        model = view(self.model, share_backbone=isinstance(self.method, FeatureMethod))
        with torch.enable_grad():
            classifier = self.method.adapt(model, support)
        if not callable(classifier):
            raise FsbenchError(f"{self.name}'s adapt must return a function from queries to logits.")
        return classifier

    def logits(self, batch: Sequence[Episode], inputs: Tensor) -> Tensor:
        """Inputs [episodes, S + Q, ...] of episodes of one shape → [episodes, Q, ways]"""
        shots, alone = len(batch[0].support), not self.batched
        with torch.random.fork_rng(devices=[]):
            classifier = self.adapt(batch, inputs[:, :shots], alone)
            queries = inputs[0, shots:] if alone else inputs[:, shots:]
            with torch.no_grad():
                logits = classifier(queries)
        expected = (*queries.shape[: 1 if alone else 2], batch[0].ways)
        if not isinstance(logits, Tensor) or logits.shape != expected:
            found = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise FsbenchError(f"{self.name}'s classifier must return logits of shape {list(expected)}, not {found}.")
        return logits[None] if alone else logits

    @property
    def name(self) -> str:
        return method_name(self.method)

    @property
    def batched(self) -> bool:
        return isinstance(self.method, FeatureMethod) and self.method.batched

    def _scores(
        self,
        batches: Sequence[Sequence[Episode]],
        inputs: Iterable[Tensor],
        before: list[float],
        watched: Container[int],
    ) -> Iterator[dict[int, float]]:
        """After each `watched` batch, the master's weights must have the digest that they had `before`."""
        for number, (batch, own) in enumerate(zip(batches, inputs, strict=True)):
            scores = self._score(batch, own)
            if number in watched and self._weights_digest() != before:
                raise FsbenchError(
                    f"{self.name} changed the backbone's shared weights. Make it an ImageMethod, "
                    "and train only the parameters that fsbench.unfreeze or fsbench.attach return."
                )
            yield scores

    def _score(self, batch: Sequence[Episode], inputs: Tensor) -> dict[int, float]:
        try:
            logits = self.runtime.within_memory(lambda: self.logits(batch, inputs)).cpu()
        except torch.linalg.LinAlgError as error:
            raise DivergedError(f"{self.name} failed in episode {batch[0].index}: {error}") from error
        for episode, finite in zip(batch, logits.isfinite().flatten(1).all(1).tolist(), strict=True):
            if not finite:
                raise DivergedError(
                    f"{self.name} gave non-finite logits in episode {episode.index}. "
                    "If it has a learning rate, try a lower one."
                )
        correct = logits.argmax(-1).numpy() == np.stack([episode.query_labels for episode in batch])
        percent = (100 * correct.sum(1) / correct.shape[1]).tolist()
        return {episode.index: round(each, 4) for episode, each in zip(batch, percent, strict=True)}

    def _batches(self, episodes: Sequence[Episode]) -> list[list[Episode]]:
        """Batches follow from the episodes' numbers and shapes, so a resumed run forms the same ones."""
        if not self.batched:
            return [[episode] for episode in episodes]

        def kind(episode: Episode) -> tuple[int, ...]:
            return episode.index // BATCH_EPISODES, episode.ways, len(episode.support), len(episode.query)

        return [list(batch) for _, batch in groupby(sorted(episodes, key=kind), kind)]

    def _reader(self, data: ImageSet) -> PixelReader:
        return PixelReader(self.method, data, self.pipeline, self.method_seed)

    def _weights_digest(self) -> list[float]:
        """The norm of each of the master's tensors. Version counters would miss fused optimisers and `.data`."""
        norms = [each.norm() for each in self.model.state_dict().values() if each.is_floating_point()]
        return torch.stack(norms).nan_to_num().tolist() if norms else []

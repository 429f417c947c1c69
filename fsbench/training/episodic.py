"""Training on episodes of the base classes, through the method's own `adapt`."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from PIL.Image import Image
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from fsbench.data import Pipeline
from fsbench.method import Batch, FeatureMethod, Method, Network
from fsbench.nn.support import Support
from fsbench.training.augment import AugmentedStage


@dataclass(frozen=True, kw_only=True)
class EpisodicStage(AugmentedStage):
    """Cross-entropy on the queries. `adapt` gets the model that is being trained, so it must leave it as it is."""

    method: Method
    ways: Annotated[int, Field(ge=2)] | None = None
    """Where these three are `none`, they follow `--protocol`."""
    shots: PositiveInt | None = None
    queries: PositiveInt | None = None
    steps: PositiveInt | None = 100
    batch: PositiveInt = 1
    keep: Literal["last", "best"] = "best"

    def small(self) -> Self:
        """Published weights keep their optimiser. An earlier stage's need a short run, and random ones a longer."""
        short = replace(self, epochs=3, steps=150, batch=1, accumulate=1, val_episodes=min(self.val_episodes, 300))
        short = replace(short, schedule="cosine", warmup=0.2, warmup_lr=0, lr_changes="step", drop_path=0)
        if self.pretrained:
            return short
        lr = 2e-4 if self.start else 2e-3
        short = replace(short, optimizer="adamw", lr=lr, parts_lr=self.parts_lr and lr * self.parts_lr / self.lr)
        return short if self.start else replace(short, epochs=10, crop=self.crop and 0.6, randaugment=0)

    def views(self, image: Image, pipeline: Pipeline) -> list[Any]:
        if isinstance(self.method, FeatureMethod):
            own = self.method.views(image, pipeline.size, random.Random(random.getrandbits(64)))
            if own is not None:
                return [np.stack([np.asarray(each) for each in own])]
        return super().views(image, pipeline)

    def loss(self, net: Network, batch: Batch) -> Tensor:
        (images,) = batch.views
        inputs = self.method.encode(net.model, images) if isinstance(self.method, FeatureMethod) else images
        return torch.stack([self.episode_loss(net, *episode) for episode in self.episodes(inputs, batch)]).mean()

    def episodes(self, inputs: Tensor, batch: Batch) -> Iterator[tuple[Support, Tensor, Tensor]]:
        """Each episode's support set, queries and their labels, from `inputs` with a row for each image."""
        for episode, own in zip(batch.episodes, inputs.split([len(each.rows) for each in batch.episodes]), strict=True):
            shots = len(episode.support)
            labels = torch.from_numpy(np.concatenate([episode.support_labels, episode.query_labels])).to(own.device)
            yield (
                Support(own[:shots], labels[:shots], episode.ways, (random.getrandbits(60),)),
                own[shots:],
                labels[shots:],
            )

    def episode_loss(self, net: Network, support: Support, queries: Tensor, labels: Tensor) -> Tensor:
        if getattr(self.method, "batched", False):
            support, queries = replace(support, inputs=support.inputs[None], labels=support.labels[None]), queries[None]
        return F.cross_entropy(self.method.adapt(net.model, support)(queries).flatten(0, -2), labels)

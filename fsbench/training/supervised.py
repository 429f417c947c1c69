"""Classification of the base classes."""

import random
from dataclasses import dataclass, replace
from typing import Self

from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from fsbench.backbones import Backbone
from fsbench.method.stage import Batch, Network, Share
from fsbench.training.augment import AugmentedStage, erase


@dataclass(frozen=True, kw_only=True)
class SupervisedStage(AugmentedStage):
    """Cross-entropy through a linear head. A subclass can add views and an `extra_loss`."""

    erasing: Share = 0
    """The share of images in the first view that get random erasing."""
    mixup: NonNegativeFloat = 0
    """Mixup's α."""

    keeps_heads = True

    def small(self) -> Self:
        short = replace(self, epochs=10, steps=250, batch=128, val_episodes=300, val_every=5)
        short = replace(short, optimizer="adamw", lr=3e-3, weight_decay=0.05, drop_path=0)
        short = replace(short, schedule="cosine", warmup=0.5, lr_changes="step")
        return replace(short, crop=0.6, jitter=0, randaugment=0, erasing=0)

    def heads(self, backbone: Backbone, classes: int) -> dict[str, nn.Module]:
        return {"classes": nn.Linear(backbone.dim, classes)}

    def loss(self, net: Network, batch: Batch) -> Tensor:
        views = [erase(batch.views[0], self.erasing), *batch.views[1:]] if self.erasing else batch.views
        share = random.betavariate(self.mixup, self.mixup) if self.mixup else 1
        if self.mixup:
            views = [each.flip(0).lerp(each, share) for each in views]
        features, grid = net.backbone.features_and_map(views[0])
        logits = net.heads["classes"](features)
        loss = share * F.cross_entropy(logits, batch.labels) + (1 - share) * F.cross_entropy(
            logits, batch.labels.flip(0)
        )
        return loss + self.extra_loss(net, views, logits, grid)

    def extra_loss(self, net: Network, views: list[Tensor], logits: Tensor, grid: Tensor) -> Tensor | float:
        """`logits` [B, classes] and the feature map `grid` [B, channels, H, W] come from `views[0]`."""
        return 0

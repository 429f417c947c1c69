"""Chen, Liu, Xu, Darrell and Wang, "Meta-Baseline: Exploring Simple Meta-Learning for Few-Shot Learning", ICCV 2021."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from torch import nn

import fsbench
from fsbench_baselines._pretraining import CONVNETS, supervised
from fsbench_baselines._scaled import Scaled


@dataclass(frozen=True)
class MetaBaseline(fsbench.FeatureMethod):
    """Base-class classification, then episodes of the cosine nearest centroid."""

    batched = True
    needs_stages: ClassVar[tuple[str, ...]] = ("supervised", "meta_baseline")

    def build(self, backbone: fsbench.Backbone) -> nn.Module:
        return Scaled(backbone)

    def adapt(self, model: Scaled, support: fsbench.Support) -> fsbench.Classifier:
        return fsbench.nearest_centroid(support, metric=model.metric)

    def recipe(self, plan: fsbench.Plan) -> Sequence[fsbench.Stage]:
        return [supervised(plan), tuner(plan, "supervised")]


def tuner(plan: fsbench.Plan, start: str, **changes: Any) -> fsbench.EpisodicStage:
    """With the paper's settings on a convolutional network, and with SUN-M's elsewhere."""
    stage = fsbench.EpisodicStage(
        name="meta_baseline", method=MetaBaseline(), start=start, optimizer="sgd", lr=1e-3, weight_decay=5e-4
    )
    if plan.backbone in CONVNETS:
        return replace(stage, epochs=20, steps=200, batch=4, schedule="constant", **changes)
    stage = replace(stage, warmup=3, warmup_lr=1e-5, schedule="step", milestones=(20, 40, 60, 80), decay=0.5)
    return replace(stage, ways=10, queries=5, epochs=100, batch=8, lr_changes="epoch", drop_path=0.5, **changes)

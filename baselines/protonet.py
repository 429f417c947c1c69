"""Snell, Swersky and Zemel, "Prototypical Networks for Few-shot Learning", NeurIPS 2017."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torch import nn

import fsbench


@dataclass(frozen=True)
class ProtoNet(fsbench.FeatureMethod):
    """The nearest class mean of frozen features."""

    metric: Literal["cosine", "euclidean"] = "cosine"
    """The paper has `euclidean`; eTT and P>M>F compare against `cosine`."""

    batched = True

    def adapt(self, model: nn.Module, support: fsbench.Support) -> fsbench.Classifier:
        metric = fsbench.scaled_cosine if self.metric == "cosine" else fsbench.euclidean
        return fsbench.nearest_centroid(support, metric=metric)

    def recipe(self, plan: fsbench.Plan) -> Sequence[fsbench.Stage]:
        """Adam, halving its learning rate every 2,000 episodes."""
        halvings = (20, 40, 60, 80)
        return [
            fsbench.EpisodicStage(
                name="episodic", method=self, optimizer="adam", schedule="step", milestones=halvings, decay=0.5
            )
        ]

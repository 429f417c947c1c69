"""Chen, Liu, Kira, Wang and Huang, "A Closer Look at Few-shot Classification", ICLR 2019."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn

import fsbench
from fsbench_baselines._pretraining import CONVNETS, published_settings


@dataclass(frozen=True)
class BaselinePlusPlus(fsbench.FeatureMethod):
    """Baseline++: a new cosine classifier on frozen features."""

    lr: NonNegativeFloat = 0.01
    passes: NonNegativeInt = 100
    batch_size: PositiveInt = 4

    batched = True

    def adapt(self, model: nn.Module, support: fsbench.Support) -> fsbench.Classifier:
        dim = support.inputs.shape[-1]
        uniform = support.draw(lambda generator: torch.rand(support.ways, dim, generator=generator))
        head = CosineHead((2 * uniform - 1) / dim**0.5)  # as nn.Linear starts

        def losses() -> Iterator[Tensor]:
            for features, labels in support.minibatches(self.batch_size):
                yield fsbench.episode_loss(head(features), labels)

        optimizer = torch.optim.SGD(head.parameters(), self.lr, momentum=0.9, dampening=0.9, weight_decay=1e-3)
        fsbench.fit(losses, optimizer, self.passes)
        return head

    def recipe(self, plan: fsbench.Plan) -> list[fsbench.Stage]:
        """The paper's settings on a convolutional network, and those of SUN's teacher elsewhere."""
        own = {"epochs": 400, "batch": 16, "optimizer": "adam", "schedule": "constant", "crop": 0.08, "jitter": 0.4}
        return [
            CosineClassification(name="baseline_pp", **own if plan.backbone in CONVNETS else published_settings(plan))
        ]


@dataclass(frozen=True, kw_only=True)
class CosineClassification(fsbench.SupervisedStage):
    def heads(self, backbone: fsbench.Backbone, classes: int) -> dict[str, nn.Module]:
        return {"classes": CosineHead(nn.Linear(backbone.dim, classes).weight.detach())}


class CosineHead(nn.Module):
    """logit_c = s · g_c · cos(x, w_c), starting from the weights w [..., classes, d] and their lengths g."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.w = nn.Parameter(weight)
        self.g = nn.Parameter(weight.norm(dim=-1).unsqueeze(-2))
        self.s = 2 if weight.shape[-2] <= 200 else 10

    def forward(self, features: Tensor) -> Tensor:
        return self.s * self.g * fsbench.cosine(features, self.w)

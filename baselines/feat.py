"""Ye, Hu, Zhan and Sha, "Few-Shot Learning via Embedding Adaptation with Set-to-Set Functions", CVPR 2020."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

import fsbench
from fsbench_baselines._pretraining import supervised
from fsbench_baselines._scaled import Scaled


@dataclass(frozen=True)
class FEAT(fsbench.FeatureMethod):
    """Prototypes that attend to each other."""

    metric: Literal["cosine", "euclidean"] = "cosine"
    """`cosine`, with a learned scale, is SUN-F's. FEAT's ResNet-12 has `euclidean`. Train and run with the same one."""

    batched = True
    needs_stages: ClassVar[tuple[str, ...]] = ("supervised", "feat")

    def build(self, backbone: fsbench.Backbone) -> nn.Module:
        model = Scaled(backbone) if self.metric == "cosine" else Divided(backbone)
        model.set_function = SetFunction(backbone.dim)
        return model

    def adapt(self, model: "Scaled | Divided", support: fsbench.Support) -> fsbench.Classifier:
        prototypes = model.get_submodule("set_function")(fsbench.class_means(support.inputs, support))
        return fsbench.NearestCentroid(prototypes, nn.Identity(), model.metric)

    def recipe(self, plan: fsbench.Plan) -> Sequence[fsbench.Stage]:
        return [supervised(plan), self.tuner("supervised")]

    def tuner(self, start: str) -> fsbench.Stage:
        return Tuning(
            name="feat",
            method=self,
            start=start,
            epochs=200,
            optimizer="nesterov",
            lr=2e-4,
            parts_lr=2e-3,
            weight_decay=5e-4,
            schedule="step",
            milestones=(40, 80, 120, 160),
            decay=0.5,
            drop_path=0.5,
        )


class SetFunction(nn.Module):
    """A(X) = LayerNorm(X + dropout(W_o · Attention(X))), with one head, on sets [..., n, d]."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(dim, 3 * dim, bias=False), nn.Linear(dim, dim)
        self.norm = nn.LayerNorm(dim)
        for weight in (self.qkv.weight, self.out.weight):
            nn.init.normal_(weight, std=dim**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = self.qkv(x).chunk(3, -1)
        attention = F.dropout((queries @ keys.mT / x.shape[-1] ** 0.5).softmax(-1), 0.1, self.training)
        return self.norm(x + F.dropout(self.out(attention @ values), 0.5, self.training))


class Divided(nn.Module):
    """A backbone, and what its squared distances are divided by. Having it, a checkpoint tells its metric."""

    divisor: Tensor

    def __init__(self, backbone: fsbench.Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.register_buffer("divisor", torch.tensor(64.0))

    def forward(self, images: Tensor) -> Tensor:
        return self.backbone(images)

    def metric(self, features: Tensor, prototypes: Tensor) -> Tensor:
        return fsbench.euclidean(features, prototypes) / self.divisor


@dataclass(frozen=True, kw_only=True)
class Tuning(fsbench.EpisodicStage):
    """Adds FEAT's contrastive loss: each vector is scored against the centres of the adapted classes."""

    beta: NonNegativeFloat | None = None
    """The contrastive loss's weight. By default 1 with `cosine`; with `euclidean`, 0.01 at one shot and 0.1 above."""

    def episode_loss(self, net: fsbench.Network, support: fsbench.Support, queries: Tensor, labels: Tensor) -> Tensor:
        vectors, classes = torch.cat([support.inputs, queries]), torch.cat([support.labels, labels])
        centres = [net.model.set_function(vectors[classes == each]).mean(0) for each in range(support.ways)]
        beta, sharpness = 1.0, 1
        if isinstance(net.model, Divided):
            beta, sharpness = (0.01, 1) if len(support.labels) == support.ways else (0.1, 2)  # divisors 64 and 32
        contrastive = F.cross_entropy(sharpness * net.model.metric(vectors, torch.stack(centres)), classes)
        return (
            super().episode_loss(net, support, queries, labels)
            + (beta if self.beta is None else self.beta) * contrastive
        )

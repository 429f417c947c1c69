"""What the methods that tune a part of the backbone have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor, nn

import fsbench

NORMS = (nn.LayerNorm, nn.RMSNorm, nn.GroupNorm, nn.BatchNorm1d, nn.BatchNorm2d)


def norm_layers(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if isinstance(module, NORMS)]


def ett_optimizer(phi: nn.Module, tuned: list[nn.Parameter], lr: float) -> torch.optim.Optimizer:
    """eTT's AdamW: the linear map φ learns at `lr`, and the rest at half of it."""
    groups = [{"params": phi.parameters(), "lr": lr}, {"params": tuned, "lr": lr / 2}]
    return torch.optim.AdamW(groups, eps=1e-4, weight_decay=0.01)


@dataclass(frozen=True)
class PartialTuning(fsbench.ImageMethod):
    """Trains some of the backbone's weights and a linear map φ on the support loss, as eTT does."""

    lr: NonNegativeFloat = 5e-4
    steps: NonNegativeInt = 40

    def fit(
        self, features: Callable[[Tensor], Tensor], tuned: list[nn.Parameter], dim: int, support: fsbench.Support
    ) -> fsbench.NearestCentroid:
        phi = fsbench.identity_map(dim, support.device)
        return fsbench.fit_centroids(
            lambda x: phi(features(x)), support, ett_optimizer(phi, tuned, self.lr), self.steps
        )

    def fit_block(self, model: fsbench.ViT, block: int, support: fsbench.Support) -> fsbench.Classifier:
        """The blocks before it are frozen, so the support images pass through them once."""
        tuned = fsbench.unfreeze(model.net.blocks[block])
        entering = replace(support, inputs=model.embed(support.inputs, block))
        head = self.fit(lambda tokens: model.transform(tokens, block=block), tuned, model.dim, entering)
        return replace(head, embed=lambda images: head.embed(model.embed(images, block)))

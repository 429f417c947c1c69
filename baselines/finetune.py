"""The Finetune baseline of Triantafillou et al., "Meta-Dataset", ICLR 2020."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor, nn

import fsbench


@dataclass(frozen=True)
class Finetune(fsbench.ImageMethod):
    """Trains a new linear head, and the whole backbone with it."""

    lr: NonNegativeFloat = 1e-4
    """For the head."""
    backbone_lr: NonNegativeFloat = 1e-5
    """0 freezes the backbone."""
    steps: NonNegativeInt = 50

    def adapt(self, model: fsbench.Backbone, support: fsbench.Support) -> fsbench.Classifier:
        head = nn.Linear(model.dim, support.ways, device=support.device)
        nn.init.zeros_(head.weight)
        nn.init.zeros_(head.bias)
        tuned = fsbench.unfreeze(model) if self.backbone_lr else []
        frozen = None if tuned else model(support.inputs)

        def loss() -> Tensor:
            return fsbench.episode_loss(head(model(support.inputs) if frozen is None else frozen), support.labels)

        groups = [{"params": head.parameters(), "lr": self.lr}, {"params": tuned, "lr": self.backbone_lr}]
        fsbench.fit(loss, torch.optim.Adam(groups), self.steps)
        return fsbench.NearestCentroid(head.weight, model, lambda features, weight: features @ weight.T + head.bias)

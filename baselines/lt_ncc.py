"""Li, Liu and Bilen, "Universal Representation Learning from Multiple Domains for Few-shot Classification", 2021."""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import nn

import fsbench


@dataclass(frozen=True)
class LinearTransform(fsbench.FeatureMethod):
    """The nearest class mean after a linear map φ, fitted to the frozen support features."""

    lr: NonNegativeFloat = 1.0
    """The authors use 0.1 on domains seen in training."""
    steps: NonNegativeInt = 40

    batched = True

    def adapt(self, model: nn.Module, support: fsbench.Support) -> fsbench.Classifier:
        *episodes, _, dim = support.inputs.shape
        phi = nn.Parameter(torch.eye(dim, device=support.device).repeat(*episodes, 1, 1))
        return fsbench.fit_centroids(lambda x: x @ phi, support, torch.optim.Adadelta([phi], self.lr), self.steps)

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

    def adapt(self, model: nn.Module, support: fsbench.Support) -> fsbench.Classifier:
        phi = fsbench.identity_map(support.inputs.shape[-1], support.device)
        return fsbench.fit_centroids(phi, support, torch.optim.Adadelta(phi.parameters(), self.lr), self.steps)

"""A backbone with the learnable temperature of a cosine classifier."""

import torch
from torch import Tensor, nn

import fsbench


class Scaled(nn.Module):
    def __init__(self, backbone: fsbench.Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        self.scale = nn.Parameter(torch.tensor(10.0))

    def forward(self, images: Tensor) -> Tensor:
        return self.backbone(images)

    def metric(self, features: Tensor, prototypes: Tensor) -> Tensor:
        return self.scale * fsbench.cosine(features, prototypes)
